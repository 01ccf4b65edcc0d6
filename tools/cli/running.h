// A model that runs in this process: the part that `run`, `verify` and `bench` share.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "compiler/codegen/link_model.h"
#include "compiler/driver/pipeline.h"
#include "compiler/frontend/npz.h"
#include "runtime/runner/loaded_model.h"
#include "tools/cli/library.h"
#include "tools/cli/options.h"
#include "tools/cli/results.h"

namespace hone {

// Compiles to a temporary library, and says where the schedules came from.
absl::StatusOr<LoadedModel> CompileAndLoad(const CommonOptions& options, const Network& network,
                                           const Target& target, const NetworkSchedules& schedules);

absl::StatusOr<std::vector<ModelTensor>> ToTensors(std::span<const TensorDescription> descriptions);

// The model borrows `inputs`, which are in its order.
absl::Status SetInputs(LoadedModel& model, std::span<const Array> inputs);

// The arrays borrow the model's memory.
absl::StatusOr<std::vector<NamedArray>> OutputsOf(const LoadedModel& model);

absl::StatusOr<Latency> MeasureLatency(LoadedModel& model, int runs);

}  // namespace hone
