#include "compiler/passes/integers/move_quantization.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "compiler/passes/call_writer.h"
#include "compiler/passes/rewriting.h"
#include "support/status.h"

namespace hone::passes {
namespace {

constexpr int kMostCallsPassed = 8;

// The int8 results of quantising whose users all dequantise.
std::vector<bool> FindConvertible(const Function& function) {
  const std::vector<std::vector<ValueId>> users = FindUsers(function);
  std::vector<bool> convertible(function.size());
  for (ValueId value = 0; value < function.size(); ++value) {
    const auto dequantizes = [&](ValueId user) {
      return user < function.size() && function[user].AsCall(Op::kDequantize) != nullptr;
    };
    convertible[value] = function[value].AsCall(Op::kQuantize) != nullptr &&
                         function[value].type.dtype() == DType::kInt8 &&
                         std::ranges::all_of(users[value], dequantizes);
  }
  return convertible;
}

// The zero of a call, moved from int8's range to uint8's.
ValueId RaisedZero(CallWriter& w, const Binding& call) {
  if (call.operands.size() < 3) return w.Float(128);
  const Array* zero = w.builder().ConstantOf(call.operands[2]);
  if (zero == nullptr) return w(Op::kAdd, {call.operands[2], w.Float(128)});
  Array raised(DType::kFloat32, zero->shape());
  for (int64_t i = 0; i < raised.size(); ++i) raised.SetFloat(i, zero->GetFloat(i) + 128);
  return w.builder().Constant(raised);
}

class Mover {
 public:
  explicit Mover(const Function& function)
      : function_(function), uses_(CountUses(function)), convertible_(FindConvertible(function)) {}

  absl::StatusOr<ValueId> Rewrite(ops::GraphBuilder& builder, Binding binding, ValueId old) {
    CallWriter w(builder);
    const bool reads_converted =
        binding.AsCall(Op::kDequantize) != nullptr && convertible_[function_[old].operands[0]];
    if (convertible_[old] || reads_converted) {
      binding.operands = {binding.operands[0], binding.operands[1], RaisedZero(w, binding)};
    }
    if (convertible_[old])
      std::get<CallNode>(binding.node).attributes.Set("out_dtype", DType::kUInt8);
    if (binding.AsCall(Op::kQuantize) != nullptr) {
      return w.Finish(Quantize(w, binding, binding.operands[0], kMostCallsPassed));
    }
    HONE_ASSIGN_OR_RETURN(const ValueId value, builder.Add(binding));
    if (uses_[old] == 1 && OnlyChooses(binding)) passable_.insert(value);
    return w.Finish(value);
  }

 private:
  ValueId Quantize(CallWriter& w, const Binding& quantize, ValueId x, int calls_left) const {
    const ops::GraphBuilder& builder = w.builder();
    const auto scalar = [&](const Binding& call, size_t operand) -> std::optional<double> {
      if (operand >= call.operands.size()) return 0;
      const Binding& parameter = builder[call.operands[operand]];
      return parameter.type.rank() == 0 ? ScalarOf(parameter) : std::nullopt;
    };
    const Binding source = builder[x];
    const double scale = scalar(quantize, 1).value_or(0);
    if (scale > 0 && std::isnormal(static_cast<float>(scale * 65536)) &&
        std::isnormal(static_cast<float>(scale)) && scalar(quantize, 2)) {
      const DType type = *ParseDType(quantize.As<CallNode>()->attributes["out_dtype"].AsString());
      if (source.AsCall(Op::kDequantize) != nullptr && w.TypeOf(source.operands[0]) == type &&
          ByteWidth(type) <= 2 && scalar(source, 1) == scale &&
          scalar(source, 2) == scalar(quantize, 2)) {
        return source.operands[0];
      }
      if (calls_left > 0 && passable_.contains(x)) {
        std::vector<ValueId> operands;
        for (const ValueId operand : source.operands) {
          operands.push_back(Quantize(w, quantize, operand, calls_left - 1));
        }
        return w.Repeat(source, operands);
      }
    }
    return w.Repeat(quantize, {x, quantize.operands[1], quantize.operands[2]});
  }

  const Function& function_;
  std::vector<int> uses_;
  std::vector<bool> convertible_;
  absl::flat_hash_set<ValueId> passable_;  // New values that only choose, and have one use.
};

}  // namespace

absl::StatusOr<Function> MoveQuantization(const Function& function) {
  Mover mover(function);
  return ops::RewriteFunction(function,
                              [&](ops::GraphBuilder& builder, const Binding& binding, ValueId old) {
                                return mover.Rewrite(builder, binding, old);
                              });
}

}  // namespace hone::passes
