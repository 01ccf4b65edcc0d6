#include "compiler/quantize/quantizer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compiler/driver/parallel.h"
#include "compiler/language/passes.h"
#include "support/status.h"

namespace hone::quantize {
namespace {

std::span<const float> Floats(const Array& array) {
  return {reinterpret_cast<const float*>(array.data()), static_cast<size_t>(array.size())};
}

// The module with another @main, which gives these values, and then its own outputs if asked.
Module Tapping(Module module, Function main, std::vector<ValueId> values, bool with_outputs) {
  if (with_outputs) {
    for (const ValueId output : Unpack(main.result, main.result_type(), main))
      values.push_back(output);
  }
  std::vector<Type> types;
  for (const ValueId value : values) types.push_back(main[value].type);
  main.result = main.Add(TupleNode{}, std::move(values), Type::Tuple(std::move(types)));
  main.output_names.clear();
  module.main() = std::move(main);
  return module;
}

absl::StatusOr<std::vector<Array>> Run(const Program& program, const Sample& sample) {
  absl::StatusOr<std::vector<Array>> outputs = program(sample.inputs);
  HONE_RETURN_IF_ERROR(At(sample.origin, outputs.status()));
  return outputs;
}

class RelativeError {
 public:
  void Add(const Array& actual, const Array& expected) {
    const auto add = [&](double got, double wanted) {
      error_ += (got - wanted) * (got - wanted);
      norm_ += wanted * wanted;
    };
    if (actual.shape() != expected.shape()) {
      error_ = HUGE_VAL;
    } else if (expected.type() == DType::kFloat32) {
      const std::span<const float> got = Floats(actual);
      for (size_t i = 0; const float wanted : Floats(expected)) add(got[i++], wanted);
    } else {
      for (int64_t i = 0; i < expected.size(); ++i) add(actual.GetFloat(i), expected.GetFloat(i));
    }
  }

  // What is no number sorts as the worst.
  double value() const {
    const double ratio = error_ == 0 ? 0 : std::sqrt(error_ / norm_);
    return std::isnan(ratio) ? HUGE_VAL : ratio;
  }

 private:
  double error_ = 0;
  double norm_ = 0;
};

}  // namespace

absl::StatusOr<CalibrationProfile> Calibrate(const Module& module, const QuantizationPlan& plan,
                                             std::span<const Sample> samples,
                                             ProgramCompiler compile) {
  CalibrationProfile profile{.samples = std::ssize(samples)};
  std::vector<ValueId> values;
  std::vector<TensorProfile*> entries;
  for (const auto& [value, tensor] : plan.tensors) {
    values.push_back(value);
    entries.push_back(&profile.tensors[tensor.name]);
  }
  HONE_ASSIGN_OR_RETURN(const Program program,
                        compile(Tapping(module, module.main(), values, /*with_outputs=*/false)));
  for (const Sample& sample : samples) {
    HONE_ASSIGN_OR_RETURN(const std::vector<Array> outputs, Run(program, sample));
    HONE_RETURN_IF_ERROR(driver::ParallelFor(entries.size(), [&](size_t i) {
      const QuantizationPlan::Tensor& tensor = plan.tensors.at(values[i]);
      if (!entries[i]->histogram.Add(Floats(outputs[i]))) {
        return InvalidError(sample.origin, ": the float model's '", tensor.name,
                            "' is not finite on it");
      }
      if (tensor.uneven_axis) entries[i]->channels.Add(outputs[i], *tensor.uneven_axis);
      return absl::OkStatus();
    }));
  }
  return profile;
}

absl::StatusOr<Annotations> ChooseAnnotations(const Module& module, QuantizationPlan plan,
                                              const CalibrationProfile& profile,
                                              const Calibration& calibration) {
  Annotations annotations;
  for (const auto& [value, tensor] : plan.tensors) {
    const auto found = profile.tensors.find(tensor.name);
    if (found == profile.tensors.end()) {
      return InvalidError("the profile lacks '", tensor.name,
                          "'; make it from this model, and with --partition if you use that");
    }
    const auto& [histogram, channels] = found->second;
    annotations.tensors[value] = ChooseQuantization(histogram, calibration);
    std::vector<double> factors = EvenOut(channels, annotations.tensors[value]);
    if (tensor.uneven_axis && !factors.empty()) annotations.factors[value] = std::move(factors);
  }
  for (const auto& [value, layer] : plan.layers) {
    if (layer.stays_float) continue;
    const auto factors = annotations.factors.find(module.main()[value].operands[0]);
    absl::StatusOr<QuantizedWeights> weights = QuantizeWeights(
        module.main(), value, layer.axes,
        factors == annotations.factors.end() ? std::span<const double>() : factors->second);
    HONE_RETURN_IF_ERROR(At(absl::StrCat("the layer '", layer.name, "'"), weights.status()));
    annotations.weights[value] = *std::move(weights);
  }
  annotations.plan = std::move(plan);
  return annotations;
}

Module QuantizeModule(Module module, const Annotations& annotations) {
  module.main() = Annotate(module.main(), annotations, LayerUse::kInstead).function;
  return language::EliminateDeadCode(std::move(module));
}

absl::StatusOr<QuantizationErrors> MeasureErrors(const Module& module,
                                                 const Annotations& annotations,
                                                 std::span<const Sample> samples,
                                                 ProgramCompiler compile) {
  // The first program gives each layer in floats, then quantised, then the outputs.
  AnnotatedFunction beside = Annotate(module.main(), annotations, LayerUse::kBeside);
  AnnotatedFunction instead = Annotate(module.main(), annotations, LayerUse::kInstead);
  const size_t layers = beside.layers.size();
  std::vector<ValueId> exact_taps(2 * layers);
  std::vector<ValueId> rounded_taps;
  for (const auto& [value, call] : beside.layers) {
    exact_taps[rounded_taps.size()] = beside.values[value];
    exact_taps[layers + rounded_taps.size()] = call;
    rounded_taps.push_back(instead.layers.at(value));
  }
  HONE_ASSIGN_OR_RETURN(const Program exact,
                        compile(Tapping(module, std::move(beside.function), exact_taps, true)));
  HONE_ASSIGN_OR_RETURN(const Program rounded,
                        compile(Tapping(module, std::move(instead.function), rounded_taps, true)));

  const std::vector<std::string> names = OutputNames(module.main());
  std::vector<RelativeError> own(layers);
  std::vector<RelativeError> accumulated(layers + names.size());
  for (const Sample& sample : samples) {
    HONE_ASSIGN_OR_RETURN(const std::vector<Array> floats, Run(exact, sample));
    HONE_ASSIGN_OR_RETURN(const std::vector<Array> bytes, Run(rounded, sample));
    HONE_RETURN_IF_ERROR(driver::ParallelFor(accumulated.size(), [&](size_t i) {
      if (i < layers) own[i].Add(floats[layers + i], floats[i]);
      accumulated[i].Add(bytes[i], floats[i < layers ? i : layers + i]);
      return absl::OkStatus();
    }));
  }
  QuantizationErrors errors;
  for (size_t i = 0; const auto& [value, call] : beside.layers) {
    errors.layers.push_back(
        {annotations.plan.layers.at(value).name, own[i].value(), accumulated[i].value()});
    ++i;
  }
  std::ranges::stable_sort(errors.layers, std::greater(), &QuantizationErrors::Layer::own);
  for (size_t i = layers; const std::string& name : names)
    errors.outputs.push_back({name, accumulated[i++].value()});
  return errors;
}

}  // namespace hone::quantize
