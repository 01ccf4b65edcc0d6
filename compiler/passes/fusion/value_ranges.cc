#include "compiler/passes/fusion/value_ranges.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "compiler/passes/rewriting.h"

namespace hone::passes {
namespace {

using enum Op;

// Keeps the search short, and sums of bounds far from overflow.
constexpr int kDeepest = 8;
constexpr int64_t kLargestBound = int64_t{1} << 48U;

std::optional<ValueRange> RangeOfConstant(const Array& constant) {
  if (constant.size() == 0) return std::nullopt;
  int64_t least = constant.GetInt(0);
  int64_t greatest = least;
  for (int64_t i = 1, count = constant.size(); i < count; ++i) {
    least = std::min(least, constant.GetInt(i));
    greatest = std::max(greatest, constant.GetInt(i));
  }
  if (least < (IsSigned(constant.type()) ? -kLargestBound : 0) || greatest > kLargestBound)
    return std::nullopt;
  return ValueRange{least, greatest};
}

std::optional<ValueRange> RangeOfType(DType type) {
  if (type == DType::kBool) return ValueRange{0, 1};
  if (ByteWidth(type) == 8) return std::nullopt;
  return ValueRange{Lowest(type).int_value(), Highest(type).int_value()};
}

// Only for bounds that are in order, and that the type holds.
std::optional<ValueRange> RangeOfClip(const Attributes& attributes, DType type) {
  const auto bound = [&](const char* name) -> std::optional<int64_t> {
    const double value = attributes[name].AsFloat();
    if (!(std::abs(value) <= kLargestBound) || value != std::floor(value)) return std::nullopt;
    const auto whole = static_cast<int64_t>(value);
    return WrapInteger(type, whole) == whole && (whole >= 0 || IsSigned(type))
               ? std::optional(whole)
               : std::nullopt;
  };
  const std::optional<int64_t> least = bound("a_min");
  const std::optional<int64_t> greatest = bound("a_max");
  if (!least || !greatest || *least > *greatest) return std::nullopt;
  return ValueRange{*least, *greatest};
}

std::optional<ValueRange> Find(const Function& function, ValueId value, int depth);

std::optional<ValueRange> RangeOfCall(const Function& function, const Binding& binding, int depth) {
  const auto& [op, attributes] = *binding.As<CallNode>();
  const auto operand = [&](int k) { return Find(function, binding.operands[k], depth + 1); };
  const bool is_wide = binding.type.dtype() == DType::kInt64;
  if (op == kIota) return ValueRange{0, binding.type.sizes()[0] - 1};
  if (op == kArgSort)
    return ValueRange{0,
                      function[binding.operands[0]].type.sizes()[attributes["axis"].AsInt()] - 1};
  if ((op == kArgMax || op == kArgMin) && attributes["axis"].AsList().size() == 1) {
    const Size length = function[binding.operands[0]].type.sizes()[attributes["axis"].AsInts()[0]];
    return ValueRange{0, Max(length, 1) - 1};
  }
  if ((op == kAdd || op == kSubtract) && is_wide) {
    const std::optional<ValueRange> a = operand(0);
    const std::optional<ValueRange> b = operand(1);
    if (!a || !b) return std::nullopt;
    return op == kAdd ? ValueRange{a->least + b->least, a->greatest + b->greatest}
                      : ValueRange{a->least - b->greatest, a->greatest - b->least};
  }
  if (op == kClip) return RangeOfClip(attributes, binding.type.dtype());
  const Binding& source = function[binding.operands.empty() ? 0 : binding.operands[0]];
  if ((op == kMinimum || op == kMaximum) &&
      source.AsCall(op == kMinimum ? kMaximum : kMinimum) != nullptr) {
    const std::optional<ValueRange> a = operand(1);
    const std::optional<ValueRange> b = Find(function, source.operands[1], depth + 1);
    if (!a || !b) return std::nullopt;
    return ValueRange{Min(a->least, b->least), Max(a->greatest, b->greatest)};
  }
  const bool widens = IsSigned(binding.type.dtype()) &&
                      ByteWidth(binding.type.dtype()) > ByteWidth(source.type.dtype());
  const bool keeps_values = op == kReshape || op == kTranspose || op == kStridedSlice ||
                            op == kBroadcastTo || op == kTile || op == kTake || op == kGather ||
                            (op == kCast && (is_wide || widens));
  return keeps_values ? operand(0) : std::nullopt;
}

std::optional<ValueRange> Find(const Function& function, ValueId value, int depth) {
  const Binding& binding = function[value];
  if (IsFloat(binding.type.dtype())) return std::nullopt;
  if (const Array* constant = ConstantOf(binding)) return RangeOfConstant(*constant);
  if (binding.As<CallNode>() != nullptr && depth < kDeepest) {
    if (std::optional<ValueRange> range = RangeOfCall(function, binding, depth)) return range;
  }
  return RangeOfType(binding.type.dtype());
}

}  // namespace

std::optional<ValueRange> FindRange(const Function& function, ValueId value) {
  return Find(function, value, 0);
}

}  // namespace hone::passes
