#include "compiler/passes/integers/fixed_point.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/passes/integers/scaled_sum.h"
#include "compiler/passes/rewriting.h"
#include "support/status.h"

namespace hone::passes {
namespace {

constexpr int kFractionBits = 32;
// An average keeps this many parts of a step.
constexpr int kFinerSteps = 256;

bool IsAverage(Op op) {
  return op == Op::kMean || op == Op::kAvgPool1d || op == Op::kAvgPool2d || op == Op::kAvgPool3d ||
         op == Op::kAdaptiveAvgPool1d || op == Op::kAdaptiveAvgPool2d ||
         op == Op::kAdaptiveAvgPool3d;
}

// A float value that depends on one tensor of bytes alone, as its 256 possible elements.
struct Table {
  ValueId bytes;
  ValueId elements;
};

class Converter {
 public:
  absl::StatusOr<ValueId> Rewrite(ops::GraphBuilder& builder, const Binding& binding) {
    CallWriter w(builder);
    if (binding.AsCall(Op::kQuantize) != nullptr) {
      if (const std::optional<ValueId> lowered = Quantize(w, binding)) return w.Finish(*lowered);
    }
    const std::optional<Table> table = Tabulate(w, binding);
    const std::optional<ValueId> moved = table ? std::nullopt : BeforeDequantizing(w, binding);
    HONE_ASSIGN_OR_RETURN(const ValueId value, moved ? *moved : builder.Add(binding));
    if (table) tables_[value] = *table;
    return w.Finish(value);
  }

 private:
  static bool IsScalar(const ops::GraphBuilder& builder, ValueId value) {
    return builder[value].type.rank() == 0 && ScalarOf(builder[value]).has_value();
  }

  // Whether it has one positive scale and one zero.
  static bool IsPlainDequantize(const ops::GraphBuilder& builder, const Binding& binding) {
    return binding.AsCall(Op::kDequantize) != nullptr &&
           std::all_of(binding.operands.begin() + 1, binding.operands.end(),
                       [&](ValueId operand) { return IsScalar(builder, operand); }) &&
           ScalarOf(builder[binding.operands[1]]) > 0.0;
  }

  // In int32.
  static ValueId Steps(CallWriter& w, const Binding& dequantize) {
    const ValueId steps = w.Cast(dequantize.operands[0], DType::kInt32);
    if (dequantize.operands.size() < 3) return steps;
    return w(Op::kSubtract, {steps, w.Cast(dequantize.operands[2], DType::kInt32)});
  }

  // The call on the integers, and then a dequantisation.
  static std::optional<ValueId> BeforeDequantizing(CallWriter& w, const Binding& binding) {
    ops::GraphBuilder& builder = w.builder();
    const auto* call = binding.As<CallNode>();
    if (call == nullptr || binding.operands.empty() ||
        !std::ranges::all_of(binding.operands, [&](ValueId operand) {
          return IsPlainDequantize(builder, builder[operand]);
        })) {
      return std::nullopt;
    }
    const Binding first = builder[binding.operands.front()];
    const Binding last = builder[binding.operands.back()];
    if (binding.operands.size() == 1 && OnlyChooses(binding)) {
      std::vector<ValueId> operands = first.operands;
      operands[0] = w.Repeat(binding, {operands[0]});
      return w.Repeat(first, operands);
    }
    if (ByteWidth(w.TypeOf(first.operands[0])) != 1 || ByteWidth(w.TypeOf(last.operands[0])) != 1) {
      return std::nullopt;
    }
    if (call->op == Op::kMultiply) {
      return Scaled(w, w(Op::kMultiply, {Steps(w, first), Steps(w, last)}), first,
                    *ScalarOf(builder[last.operands[1]]));
    }
    if (!IsAverage(call->op)) return std::nullopt;
    const ValueId finer =
        w(Op::kMultiply, {Steps(w, first), builder.Scalar(DType::kInt32, kFinerSteps)});
    return Scaled(w, w.Repeat(binding, {finer}), first, 1.0 / kFinerSteps);
  }

  static ValueId Scaled(CallWriter& w, ValueId steps, const Binding& dequantize, double factor) {
    return w(Op::kDequantize,
             {steps, w.Float(*ScalarOf(w.builder()[dequantize.operands[1]]) * factor)});
  }

  std::optional<Table> Tabulate(CallWriter& w, const Binding& binding) const {
    ops::GraphBuilder& builder = w.builder();
    if (IsPlainDequantize(builder, binding) && ByteWidth(w.TypeOf(binding.operands[0])) == 1) {
      Array all(w.TypeOf(binding.operands[0]), {256});
      for (int64_t byte = 0; byte < all.size(); ++byte)
        all.SetInt(byte, WrapInteger(all.type(), byte));
      std::vector<ValueId> operands = binding.operands;
      operands[0] = builder.Constant(all);
      return Table{binding.operands[0], w.Repeat(binding, operands)};
    }
    if (!IsCallOf(binding, ops::OpFamily::kElementwise)) return std::nullopt;
    std::optional<ValueId> bytes;
    std::vector<ValueId> operands = binding.operands;
    for (ValueId& operand : operands) {
      if (IsScalar(builder, operand)) continue;
      const auto found = tables_.find(operand);
      if (found == tables_.end() || bytes.value_or(found->second.bytes) != found->second.bytes)
        return std::nullopt;
      bytes = found->second.bytes;
      operand = found->second.elements;
    }
    return bytes ? std::optional(Table{*bytes, w.Repeat(binding, operands)}) : std::nullopt;
  }

  std::optional<ValueId> Quantize(CallWriter& w, const Binding& quantize) const {
    const std::optional<ScaledSum> sum =
        SumBeforeRounding(w, quantize, [](ValueId) { return true; });
    const auto is_integer = [&](const ScaledSum::Term& term) {
      return IsInteger(w.TypeOf(term.value));
    };
    if (sum && std::ranges::all_of(sum->terms, is_integer))
      return Add(w, *sum, quantize.type.dtype());
    const std::optional<Table> table = Tabulate(w, quantize);
    if (!table) return std::nullopt;
    const ValueId places = w.Cast(w.Cast(table->bytes, DType::kUInt8), DType::kInt32);
    return w(Op::kTake, {table->elements, places}, {{"axis", 0}});
  }

  // Halves go up.
  static ValueId Add(CallWriter& w, const ScaledSum& sum, DType type) {
    ops::GraphBuilder& builder = w.builder();
    const auto fixed = [&](ValueId real) {
      const ValueId unit = builder.Scalar(DType::kFloat64, std::ldexp(1, kFractionBits));
      return w.Cast(w(Op::kRoundEven, {w(Op::kMultiply, {w.Cast(real, DType::kFloat64), unit})}),
                    DType::kInt64);
    };
    ValueId total = fixed(w(Op::kAdd, {sum.shift, w.Float(0.5)}));
    for (const auto& [value, scale] : sum.terms) {
      total = w(Op::kAdd, {w(Op::kMultiply, {w.Cast(value, DType::kInt64), fixed(scale)}), total});
    }
    const ValueId whole = w(Op::kRightShift, {total, builder.Scalar(DType::kInt64, kFractionBits)});
    const auto saturated = [&](double bound) {
      return static_cast<double>(Constant(type, bound).int_value());
    };
    return w.Cast(
        w(Op::kClip, {whole}, {{"a_min", saturated(sum.low)}, {"a_max", saturated(sum.high)}}),
        type);
  }

  absl::flat_hash_map<ValueId, Table> tables_;  // By new value.
};

}  // namespace

absl::StatusOr<Function> UseFixedPoint(const Function& function) {
  Converter converter;
  return ops::RewriteFunction(function,
                              [&](ops::GraphBuilder& builder, const Binding& binding, ValueId) {
                                return converter.Rewrite(builder, binding);
                              });
}

}  // namespace hone::passes
