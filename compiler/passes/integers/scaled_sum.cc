#include "compiler/passes/integers/scaled_sum.h"

#include <algorithm>
#include <cmath>

#include "compiler/passes/rewriting.h"

namespace hone::passes {
namespace {

constexpr int kMostCalls = 16;

class Collector {
 public:
  Collector(CallWriter& w, absl::FunctionRef<bool(ValueId)> is_passable, ScaledSum& sum)
      : w_(w), is_passable_(is_passable), sum_(sum) {}

  // Adds scale * value to the sum.
  void Add(ValueId value, ValueId scale) {
    const Binding binding = w_.builder()[value];
    const std::vector<ValueId>& operands = binding.operands;
    const auto times = [&](ValueId a, ValueId b) { return w_(Op::kMultiply, {a, b}); };
    const auto is = [&](Op op) { return binding.AsCall(op) != nullptr; };
    if (IsConstant(value)) {
      sum_.shift = w_(Op::kAdd, {sum_.shift, times(value, scale)});
    } else if (is(Op::kDequantize) && std::all_of(operands.begin() + 1, operands.end(),
                                                  [&](ValueId v) { return IsConstant(v); })) {
      scale = times(scale, operands[1]);
      sum_.terms.push_back({operands[0], scale});
      if (operands.size() == 3)
        sum_.shift = w_(Op::kSubtract, {sum_.shift, times(operands[2], scale)});
    } else if (is(Op::kCast) && IsInteger(w_.TypeOf(operands[0]))) {
      sum_.terms.push_back({operands[0], scale});
    } else if (!is_passable_(value) || ++calls_ > kMostCalls) {
      sum_.terms.push_back({value, scale});
    } else if (is(Op::kAdd) || is(Op::kSubtract)) {
      Add(operands[0], scale);
      Add(operands[1], is(Op::kAdd) ? scale : w_(Op::kNegative, {scale}));
    } else if (is(Op::kMultiply) && (IsConstant(operands[0]) || IsConstant(operands[1]))) {
      const int side = IsConstant(operands[1]) ? 1 : 0;
      Add(operands[1 - side], times(scale, operands[side]));
    } else {
      sum_.terms.push_back({value, scale});
    }
  }

 private:
  bool IsConstant(ValueId value) const { return w_.builder().ConstantOf(value) != nullptr; }

  CallWriter& w_;
  absl::FunctionRef<bool(ValueId)> is_passable_;
  ScaledSum& sum_;
  int calls_ = 0;
};

}  // namespace

std::optional<ScaledSum> SumBeforeRounding(CallWriter& w, const Binding& quantize,
                                           absl::FunctionRef<bool(ValueId)> is_passable) {
  const ops::GraphBuilder& builder = w.builder();
  const double scale = ScalarOf(builder[quantize.operands[1]]).value_or(0);
  const std::optional<double> zero = ScalarOf(builder[quantize.operands[2]]);
  ValueId x = quantize.operands[0];
  if (!(scale > 0) || !std::isnormal(static_cast<float>(1 / scale)) || !zero ||
      builder[x].type.sizes() != quantize.type.sizes()) {
    return std::nullopt;
  }
  ScaledSum sum{.shift = w.Float(*zero)};
  if (const CallNode* clip = builder[x].AsCall(Op::kClip); is_passable(x)) {
    if (clip != nullptr) {
      sum.low = clip->attributes["a_min"].AsFloat();
      sum.high = clip->attributes["a_max"].AsFloat();
    } else if (builder[x].AsCall(Op::kRelu) != nullptr) {
      sum.low = 0;
    }
    if (clip != nullptr || sum.low == 0) x = builder[x].operands[0];
  }
  sum.low = std::nearbyint(sum.low / scale) + *zero;
  sum.high = std::nearbyint(sum.high / scale) + *zero;
  const DType type = quantize.type.dtype();
  if (sum.low <= static_cast<double>(Lowest(type).int_value())) sum.low = ScaledSum().low;
  if (sum.high >= static_cast<double>(Highest(type).int_value())) sum.high = ScaledSum().high;
  Collector(w, is_passable, sum).Add(x, w.Float(1 / scale));
  return sum;
}

}  // namespace hone::passes
