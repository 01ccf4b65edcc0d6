// The two ways in which tests run a program.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/driver/schedule_source.h"
#include "compiler/graph/graph.h"
#include "host/loaded_model.h"

namespace hone {

using Arrays = std::vector<Array>;

// With TVM's operators. It need not be a module that can run.
absl::StatusOr<Module> ParseRelay(std::string_view text);

Arrays RandomInputs(const Module& module, Random& random);

// As written, so that partial evaluation leaves the VM its work.
absl::StatusOr<host::LoadedModel> CompileAsWritten(
    const Module& module, const driver::ScheduleSource& schedules = driver::EstimatedSchedules());
absl::StatusOr<Arrays> RunModel(host::LoadedModel& model, const Module& module,
                                std::span<const Array> inputs);
absl::StatusOr<Arrays> RunCompiled(const Module& module, std::span<const Array> inputs = {});

// Empty if they agree.
std::string DescribeMismatches(const absl::StatusOr<Arrays>& actual, const Arrays& expected);

// The first element of each.
std::vector<double> Scalars(const Arrays& arrays);

}  // namespace hone
