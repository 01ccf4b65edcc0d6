#include "compiler/passes/rewrites/channels_last.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "compiler/passes/rewriting.h"
#include "support/status.h"

// Each call that can runs channels-last, and is followed by a transpose back. The next such call
// reads what is before that transpose, so only those at the edges stay alive.

namespace hone::passes {
namespace {

// The axes of the transpose that moves axis 1 to the end.
Ints ToLast(int rank) {
  Ints axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  return axes;
}

// Its inverse, which also tells where each axis went.
Ints ToFirst(int rank) {
  Ints axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::rotate(axes.begin() + 1, axes.end() - 1, axes.end());
  return axes;
}

bool ConvertLayout(Attributes& attributes, const char* name, int rank) {
  const std::string layout = attributes[name].AsString();
  const Attribute& out_layout = attributes["out_layout"];
  if (!layout.starts_with("NC") || (!out_layout.IsNone() && out_layout.AsString() != layout)) {
    return false;
  }
  attributes.Set(name, Permute(layout, ToLast(rank)));
  attributes.Set("out_layout", {});
  return true;
}

// Reductions keep their axes, so that the result has a channels-last form.
bool ConvertReduction(CallNode& call, int rank) {
  const Ints axes = Permute(ToFirst(rank), call.attributes["axis"].AsInts());
  // An index into several axes depends on their order.
  if ((call.op == Op::kArgMax || call.op == Op::kArgMin) && axes.size() != 1) return false;
  call.attributes.Set("axis", axes);
  call.attributes.Set("keepdims", true);
  return true;
}

// Rewrites a call to take its first `count` operands channels-last, and returns that count.
int ConvertCall(CallNode& call, const Function& function, const Binding& binding, int rank) {
  Attributes& attributes = call.attributes;
  const auto all = static_cast<int>(binding.operands.size());
  const auto move_axis = [&] { attributes.Set("axis", ToFirst(rank)[attributes["axis"].AsInt()]); };
  const auto permute = [&](const char* name) {
    attributes.Set(name, Permute(attributes[name].AsList(), ToLast(rank)));
  };
  switch (ops::FamilyOf(call.op)) {
    case ops::OpFamily::kConvolution:
      return ConvertLayout(attributes, "data_layout", rank) ? 1 : 0;
    case ops::OpFamily::kPool:
      return ConvertLayout(attributes, "layout", rank) ? 1 : 0;
    case ops::OpFamily::kElementwise:
      return all;
    case ops::OpFamily::kReduction:
      return ConvertReduction(call, rank) ? all : 0;
    case ops::OpFamily::kNormalization:
      move_axis();
      return 1;
    default:
      break;
  }
  if (binding.type.rank() != rank) return 0;
  switch (call.op) {
    case Op::kConcatenate:
      move_axis();
      return all;
    case Op::kTake:
      if (attributes["axis"].IsNone() || attributes["batch_dims"].AsInt() != 0 ||
          function[binding.operands[1]].type.rank() != 1) {
        return 0;
      }
      move_axis();
      return 1;
    case Op::kStridedSlice:
      for (const char* name : {"begin", "end", "strides"}) permute(name);
      return 1;
    case Op::kPad:
      permute("pad_width");
      return 1;
    case Op::kTile:
      permute("reps");
      return 1;
    case Op::kBroadcastTo:
      permute("shape");
      return 1;
    default:
      return 0;
  }
}

class LayoutConverter {
 public:
  absl::StatusOr<ValueId> Rewrite(ops::GraphBuilder& builder, const Binding& binding) {
    if (ShufflesPixels(builder, binding)) {
      HONE_ASSIGN_OR_RETURN(ValueId image, builder.Add(binding));
      HONE_ASSIGN_OR_RETURN(image, AddTranspose(builder, image, ToLast(binding.type.rank())));
      return TransposeBack(builder, image);
    }
    // The model's own images may be channels-last too.
    if (const CallNode* transpose = binding.AsCall(Op::kTranspose);
        transpose != nullptr && binding.type.rank() > 3 &&
        transpose->attributes["axes"].AsInts() == ToFirst(binding.type.rank())) {
      return TransposeBack(builder, binding.operands[0]);
    }
    const int rank = RankToConvert(builder, binding);
    if (rank == 0) return builder.Add(binding);
    Binding converted = binding;
    const int count =
        ConvertCall(std::get<CallNode>(converted.node), builder.function(), binding, rank);
    if (count == 0) return builder.Add(binding);
    for (int operand = 0; operand < count; ++operand) {
      HONE_ASSIGN_OR_RETURN(converted.operands[operand],
                            ChannelsLast(builder, binding.operands[operand], rank));
    }
    HONE_ASSIGN_OR_RETURN(ValueId result, builder.Add(converted));
    HONE_ASSIGN_OR_RETURN(result, TransposeBack(builder, result));
    return AddReshape(builder, result, binding.type.sizes());
  }

 private:
  absl::StatusOr<ValueId> TransposeBack(ops::GraphBuilder& builder, ValueId value) {
    HONE_ASSIGN_OR_RETURN(value, builder.Call(Op::kTranspose, {value},
                                              {{"axes", ToFirst(builder[value].type.rank())}}));
    transposes_back_.insert(value);
    return value;
  }

  // Whether it ends a move from an image's channels to its pixels, as a transposed convolution has.
  bool ShufflesPixels(const ops::GraphBuilder& builder, const Binding& binding) const {
    if (binding.AsCall(Op::kReshape) == nullptr) return false;
    const Binding& transpose = builder[binding.operands[0]];
    if (transpose.AsCall(Op::kTranspose) == nullptr) return false;
    const Binding& split = builder[transpose.operands[0]];
    if (split.AsCall(Op::kReshape) == nullptr || !transposes_back_.contains(split.operands[0]))
      return false;
    const Sizes& before = builder[split.operands[0]].type.sizes();
    const Sizes& after = binding.type.sizes();
    bool grows = before.size() == after.size() && before[0] == after[0] && before[1] != after[1];
    for (size_t axis = 2; grows && axis < after.size(); ++axis)
      grows = after[axis].DividedExactly(before[axis]).has_value();
    return grows;
  }

  // The rank of the images that a call works on, or 0 if nothing suggests converting it.
  int RankToConvert(const ops::GraphBuilder& builder, const Binding& binding) const {
    if (IsCallOf(binding, ops::OpFamily::kConvolution) || IsCallOf(binding, ops::OpFamily::kPool)) {
      return binding.type.rank();
    }
    if (binding.As<CallNode>() == nullptr) return 0;
    const bool any_operand = IsCallOf(binding, ops::OpFamily::kElementwise) ||
                             binding.AsCall(Op::kConcatenate) != nullptr;
    for (const ValueId operand : binding.operands) {
      const int rank = builder[operand].type.rank();
      if (transposes_back_.contains(operand) && rank >= binding.type.rank()) return rank;
      if (!any_operand) break;
    }
    return 0;
  }

  absl::StatusOr<ValueId> ChannelsLast(ops::GraphBuilder& builder, ValueId value, int rank) const {
    const Type type = builder.TypeOf(value);
    if (type.rank() == 0) return value;
    if (type.rank() == rank && transposes_back_.contains(value)) return builder[value].operands[0];
    HONE_ASSIGN_OR_RETURN(value, AddReshape(builder, value, WithRank(type.sizes(), rank)));
    return AddTranspose(builder, value, ToLast(rank));
  }

  absl::flat_hash_set<ValueId> transposes_back_;
};

}  // namespace

absl::StatusOr<Function> UseChannelsLast(const Function& function) {
  LayoutConverter converter;
  return ops::RewriteFunction(function,
                              [&](ops::GraphBuilder& builder, const Binding& binding, ValueId) {
                                return converter.Rewrite(builder, binding);
                              });
}

}  // namespace hone::passes
