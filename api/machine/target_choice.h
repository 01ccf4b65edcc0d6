// From --target, --threads and --precision to a target. GPUs are listed by the machine's worker.
#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "api/machine/machine.h"
#include "api/options.h"
#include "compiler/target/target.h"

namespace hone::api {

// At least one. NotFound says what to install.
absl::StatusOr<std::vector<Gpu>> ListGpus(Machine& machine, GpuApi api);

absl::StatusOr<Target> ChooseTarget(Machine& machine, const CommonOptions& options);

absl::Status CheckCanRun(Machine& machine, const Target& target);

// A target that the machine can run, for records of its timings: a GPU is the very device.
// `reason` says in a refusal why the code must run.
absl::StatusOr<Target> ChooseMeasuredTarget(Machine& machine, const CommonOptions& options,
                                            std::string_view reason);

}  // namespace hone::api
