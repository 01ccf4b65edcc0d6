#include "compiler/passes/rewrites/fold_scale_and_shift.h"

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/passes/rewriting.h"
#include "support/status.h"

namespace hone::passes {
namespace {

// Each folded scale may cost a pass over the weights.
constexpr int kMostFoldedCalls = 8;

// A convolution or product with constant weights, and what has been folded into it.
struct Linear {
  Binding call;
  int64_t weight_axis = 0;  // Of the output channels.
  int64_t result_axis = 0;
  std::optional<ValueId> bias;  // A vector.
  int folded_calls = 0;

  int64_t channels() const { return call.type.shape()[result_axis]; }
};

std::optional<Linear> MatchLinear(const ops::GraphBuilder& builder, const Binding& binding) {
  const bool is_convolution = IsCallOf(binding, ops::OpFamily::kConvolution);
  if (!is_convolution && binding.AsCall(Op::kMatmul) == nullptr) return std::nullopt;
  const Array* weights = builder.ConstantOf(binding.operands[1]);
  if (weights == nullptr || !IsPreciseFloat(weights->type()) ||
      weights->type() != binding.type.dtype() || weights->size() == 0) {
    return std::nullopt;
  }
  const Attributes& attributes = binding.As<CallNode>()->attributes;
  if (!is_convolution) {
    if (weights->shape().size() != 2) return std::nullopt;
    return Linear{.call = binding,
                  .weight_axis = attributes["transpose_b"].AsBool() ? 0 : 1,
                  .result_axis = binding.type.rank() - 1};
  }
  const std::string& layout =
      attributes[attributes["out_layout"].IsNone() ? "data_layout" : "out_layout"].AsString();
  const auto weight_axis = static_cast<int64_t>(attributes["kernel_layout"].AsString().find('O'));
  Linear linear{.call = binding,
                .weight_axis = weight_axis,
                .result_axis = static_cast<int64_t>(layout.find('C'))};
  if (weights->shape()[weight_axis] != linear.channels()) return std::nullopt;
  return linear;
}

absl::StatusOr<ValueId> AddLinear(ops::GraphBuilder& builder, const Linear& linear) {
  const Type& type = linear.call.type;
  builder.SetSources(linear.call.sources);
  HONE_ASSIGN_OR_RETURN(const ValueId result, builder.Add(linear.call));
  ValueId bias =
      linear.bias ? *linear.bias : builder.Constant(Array(type.dtype(), {linear.channels()}));
  HONE_ASSIGN_OR_RETURN(
      bias,
      AddReshape(builder, bias, VectorAlong(linear.result_axis, type.rank(), linear.channels())));
  return builder.Call(Op::kAdd, {result, bias});
}

// Folds `op` of the result and `constant`.
absl::Status Fold(ops::GraphBuilder& builder, Linear& linear, Op op, ValueId constant) {
  const int64_t count = ElementCount(builder[constant].type.shape());
  HONE_ASSIGN_OR_RETURN(ValueId vector, AddReshape(builder, constant, {count}));
  HONE_ASSIGN_OR_RETURN(vector, AddBroadcast(builder, vector, {linear.channels()}));
  if (op == Op::kMultiply) {
    ValueId& weights = linear.call.operands[1];
    const Sizes shape =
        VectorAlong(linear.weight_axis, builder[weights].type.rank(), linear.channels());
    HONE_ASSIGN_OR_RETURN(const ValueId scale, AddReshape(builder, vector, shape));
    HONE_ASSIGN_OR_RETURN(weights, builder.Call(op, {weights, scale}));
  }
  if (linear.bias) {
    HONE_ASSIGN_OR_RETURN(linear.bias, builder.Call(op, {*linear.bias, vector}));
  } else if (op != Op::kMultiply) {
    HONE_ASSIGN_OR_RETURN(linear.bias,
                          op == Op::kAdd ? vector : builder.Call(Op::kNegative, {vector}));
  }
  ++linear.folded_calls;
  return absl::OkStatus();
}

class ScaleFolder {
 public:
  explicit ScaleFolder(const Function& function)
      : function_(function), uses_(CountUses(function)) {}

  absl::StatusOr<ValueId> Rewrite(ops::GraphBuilder& builder, const Binding& binding, ValueId old) {
    std::optional<Linear> linear = MatchLinear(builder, binding);
    if (const std::optional<int> side = FoldableSide(builder, binding, old)) {
      linear = std::move(open_.extract(function_[old].operands[*side]).mapped());
      AppendSources(linear->call.sources, binding);
      HONE_RETURN_IF_ERROR(
          Fold(builder, *linear, binding.As<CallNode>()->op, binding.operands[1 - *side]));
    }
    if (!linear) return builder.Add(binding);
    if (uses_[old] == 1 && linear->folded_calls < kMostFoldedCalls) open_[old] = *linear;
    return AddLinear(builder, *linear);
  }

 private:
  // Which operand is a linear call that can take this scale or shift.
  std::optional<int> FoldableSide(const ops::GraphBuilder& builder, const Binding& binding,
                                  ValueId old) const {
    const bool commutes =
        binding.AsCall(Op::kAdd) != nullptr || binding.AsCall(Op::kMultiply) != nullptr;
    if (!commutes && binding.AsCall(Op::kSubtract) == nullptr) return std::nullopt;
    for (int side = 0; side < (commutes ? 2 : 1); ++side) {
      const auto found = open_.find(function_[old].operands[side]);
      const Array* constant = builder.ConstantOf(binding.operands[1 - side]);
      if (found != open_.end() && constant != nullptr &&
          VariesOnlyAlong(constant->shape(), found->second.call.type.sizes(),
                          found->second.result_axis)) {
        return side;
      }
    }
    return std::nullopt;
  }

  const Function& function_;
  std::vector<int> uses_;
  absl::flat_hash_map<ValueId, Linear> open_;  // By old value: those that can take more.
};

}  // namespace

absl::StatusOr<Function> FoldScaleAndShift(const Function& function) {
  ScaleFolder folder(function);
  return ops::RewriteFunction(function,
                              [&](ops::GraphBuilder& builder, const Binding& binding, ValueId old) {
                                return folder.Rewrite(builder, binding, old);
                              });
}

}  // namespace hone::passes
