// From a float model and samples of its inputs to an int8 model.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/quantize/annotate.h"
#include "compiler/quantize/plan.h"
#include "compiler/quantize/profile.h"

namespace hone::quantize {

struct Sample {
  std::string origin;         // For messages.
  std::vector<Array> inputs;  // In the model's order.
};

// Runs a module. Its outputs last until the next call.
using Program = std::function<absl::StatusOr<std::vector<Array>>(std::span<const Array>)>;
using ProgramCompiler = absl::FunctionRef<absl::StatusOr<Program>(Module)>;

// Fails if a tensor of the plan is not finite on some sample.
absl::StatusOr<CalibrationProfile> Calibrate(const Module& module, const QuantizationPlan& plan,
                                             std::span<const Sample> samples,
                                             ProgramCompiler compile);

// Fails if the profile lacks a tensor of the plan.
absl::StatusOr<Annotations> ChooseAnnotations(const Module& module, QuantizationPlan plan,
                                              const CalibrationProfile& profile,
                                              const Calibration& calibration);

Module QuantizeModule(Module module, const Annotations& annotations);

// Errors are |quantised - float| / |float|, in the 2-norm over all samples.
struct QuantizationErrors {
  struct Layer {
    std::string name;
    double own = 0;          // From exact inputs.
    double accumulated = 0;  // In the quantised model.
  };
  struct Output {
    std::string name;
    double error = 0;
  };

  std::vector<Layer> layers;  // The largest own error first.
  std::vector<Output> outputs;
};

absl::StatusOr<QuantizationErrors> MeasureErrors(const Module& module,
                                                 const Annotations& annotations,
                                                 std::span<const Sample> samples,
                                                 ProgramCompiler compile);

}  // namespace hone::quantize
