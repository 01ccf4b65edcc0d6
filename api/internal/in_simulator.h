// `run` and `verify` for --target verilog, and what they share with `compile` and `tune`.
#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "api/run.h"
#include "api/verify.h"
#include "compiler/driver/verify/reference.h"
#include "compiler/graph/graph.h"
#include "hardware/tune.h"

namespace hone::api {

struct HardwareModel {
  Module module;
  driver::Network network;
  hardware::Dataflow dataflow;
  hardware::Resources budget;
};
absl::StatusOr<HardwareModel> LoadForHardware(const CommonOptions& options,
                                              std::span<const frontend::NamedArray> given = {});

// It points into the model.
absl::StatusOr<hardware::ChosenDesign> ChooseDesign(const CommonOptions& options,
                                                    const HardwareModel& model);

// Seeded inputs over the whole range of their types, with the reference's outputs.
struct Samples {
  std::vector<hardware::Inference> inputs;
  std::vector<hardware::Inference> expected;
};
absl::StatusOr<Samples> SeededSamples(const HardwareModel& model, driver::Reference& reference);

absl::StatusOr<RunResult> RunInSimulator(const RunOptions& options,
                                         std::span<const frontend::NamedArray> given);
absl::StatusOr<VerifyResult> VerifyInSimulator(const VerifyOptions& options,
                                               std::span<const frontend::NamedArray> given);

}  // namespace hone::api
