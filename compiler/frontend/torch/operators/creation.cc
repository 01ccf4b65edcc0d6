// Tensors that are made from numbers.

#include <numbers>

#include "compiler/frontend/formulas/layer_parts.h"
#include "compiler/frontend/formulas/random.h"
#include "compiler/frontend/torch/operators.h"

namespace hone::frontend::torch {
namespace {

using enum Op;

Sizes WantedShape(AtenCall& call) {
  return call.Has("size") ? call.SizeList("size") : ShapeOf(call.self());
}

// What PyTorch leaves uninitialised is 0.
Value Fill(AtenCall& call) {
  const Value one_or_zero = Size(call.op().find("ones") != std::string::npos ? 1 : 0);
  const Value& given = call.Has("value") ? call["value"] : call["fill_value"];
  return Converted(call, given.IsNone() ? one_or_zero : given, call.result_type())
      .BroadcastTo(WantedShape(call));
}

Value CountUp(AtenCall& call) {
  const Value start = call.Has("start") ? call["start"] : Size(0);
  const Value step = call.Has("step") ? call["step"] : Size(1);
  const Value& end = call["end"];
  Expect(step.KnownNumber() != 0, "its step is 0");
  if (start.IsSize() && end.IsSize() && step.IsSize()) {
    const Term steps = Count(call, Max(-FloorDiv(start.integer - end.integer, step.integer), 0));
    const Term scaled = step.integer == 1 ? steps : steps * step.integer;
    return start.integer == 0 ? scaled : scaled + start.integer;
  }
  const auto real = [&](const Value& number) { return Converted(call, number, DType::kFloat64); };
  const std::optional<int64_t> count = call.result().sizes.at(0).fixed();
  if (count) return Count(call, *count, DType::kFloat64) * real(step) + real(start);
  return Arange(call, Must(real(start)), Must(real(end)), Must(real(step)), DType::kFloat64);
}

Value Spaced(AtenCall& call) {
  const Size count = call.OneSize("steps");
  const auto end = [&](std::string_view name) {
    return Converted(call, call[name],
                     IsFloat(call.result_type()) || call.op() == "logspace" ? DType::kFloat64
                                                                            : DType::kInt64)
        .Cast(DType::kFloat64);
  };
  const Term step = (end("end") - end("start")) / Max(count - 1, 1);
  const Term index = Count(call, count, DType::kFloat64);
  // Each half counts from its own end, so that both ends are exact.
  const Term line =
      (index < Max(FloorDiv(count, 2), 1))
          .Choose(end("start") + index * step, end("end") + (index - (count - 1)) * step);
  return call.op() == "logspace" ? line.Like(call.Float("base", 10)).With(kPower, line) : line;
}

Value Identity(AtenCall& call) {
  return Count(call, call.OneSize("n"))
      .Unsqueeze(1)
      .Equals(Count(call, call.OneSize("m", call.OneSize("n"))));
}

Value RaisedCosine(AtenCall& call) {
  const Size length = call.OneSize("window_length");
  const bool is_hann = call.op() == "hann_window";
  const Term angles = Count(call, length, DType::kFloat64) * (2 * std::numbers::pi) /
                      Max(call.Flag("periodic", true) ? length : length - 1, 1);
  const Term window = call.Float("alpha", is_hann ? 0.5 : 0.54) -
                      angles.Apply(kCos) * call.Float("beta", is_hann ? 0.5 : 0.46);
  return window.Like(length).Equals(1).Choose(1, window);
}

Value Draw(AtenCall& call) {
  if (call.op() == "randperm")
    return DrawUniform(call, {call.OneSize("n")}, DType::kFloat64).Apply(kArgSort);
  return (call.op().starts_with("randn") ? DrawNormal : DrawUniform)(call, WantedShape(call),
                                                                     call.result_type(), {});
}

}  // namespace

std::vector<AtenOperator> Creation() {
  using enum AtenOperator::Kind;
  return {
      {"zeros ones empty full empty_strided empty_permuted", Fill,
       "fill_value stride physical_layout", kExact},
      {"zeros_like ones_like empty_like full_like zero fill", Fill, "fill_value value", kExact},
      {"new_zeros new_ones new_empty new_full new_empty_strided", Fill, "size fill_value stride",
       kExact},
      {"scalar_tensor",
       [](AtenCall& call) -> Value { return Converted(call, call[0], call.result_type()); }},
      {"arange", CountUp, "end step"},
      {"linspace logspace", Spaced, "end steps base"},
      {"eye", Identity, "m"},
      {"hann_window hamming_window", RaisedCosine, "periodic alpha beta"},
      {"rand randn rand_like randn_like randperm", Draw},
  };
}

}  // namespace hone::frontend::torch
