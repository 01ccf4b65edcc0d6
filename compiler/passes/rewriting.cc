#include "compiler/passes/rewriting.h"

#include <algorithm>
#include <array>
#include <string>

namespace hone::passes {

bool IsCallOf(const Binding& binding, ops::OpFamily family) {
  const auto* call = binding.As<CallNode>();
  return call != nullptr && ops::FamilyOf(call->op) == family;
}

bool WidensQuantized(const Binding& binding) {
  return binding.AsCall(Op::kDequantize) != nullptr ||
         binding.AsCall(Op::kSubtractZero) != nullptr ||
         binding.AsCall(Op::kDequantizeBlocks) != nullptr;
}

bool OnlyChooses(const Binding& binding) {
  constexpr std::array kOps = {Op::kReshape,   Op::kTranspose, Op::kStridedSlice, Op::kConcatenate,
                               Op::kMaxPool1d, Op::kMaxPool2d, Op::kMaxPool3d};
  const auto* call = binding.As<CallNode>();
  return call != nullptr && std::ranges::count(kOps, call->op) != 0;
}

const Array* ConstantOf(const Binding& binding) {
  const auto* constant = binding.As<ConstantNode>();
  return constant == nullptr ? nullptr : &constant->value;
}

std::optional<double> ScalarOf(const Binding& binding) {
  const Array* array = ConstantOf(binding);
  if (array == nullptr || array->size() != 1) return std::nullopt;
  return array->GetFloat(0);
}

std::vector<std::vector<ValueId>> FindUsers(const Function& function) {
  std::vector<std::vector<ValueId>> users(function.size());
  for (ValueId value = 0; value < function.size(); ++value) {
    for (const ValueId operand : function[value].operands) users[operand].push_back(value);
  }
  users[function.result].push_back(function.size());
  return users;
}

void AppendSources(std::vector<std::string>& sources, const Binding& binding) {
  for (const std::string& source : binding.sources) {
    if (std::ranges::find(sources, source) == sources.end()) sources.push_back(source);
  }
}

absl::StatusOr<ValueId> AddReshape(ops::GraphBuilder& builder, ValueId value, const Sizes& shape) {
  if (builder[value].AsCall(Op::kReshape) != nullptr) value = builder[value].operands[0];
  if (builder[value].type.sizes() == shape) return value;
  if (const Array* array = builder.ConstantOf(value); array != nullptr && shape.IsFixed()) {
    return builder.Constant(array->Reshaped(shape.values()));
  }
  Attributes attributes = {{"newshape", shape}};
  if (shape.Product() == 0) attributes.Set("allowzero", true);
  return builder.Call(Op::kReshape, {value}, attributes);
}

absl::StatusOr<ValueId> AddTranspose(ops::GraphBuilder& builder, ValueId value, const Ints& axes) {
  const Sizes shape = builder[value].type.sizes();
  Ints long_axes = axes;
  std::erase_if(long_axes, [&](int64_t axis) { return shape[axis] == 1; });
  if (std::ranges::is_sorted(long_axes)) return AddReshape(builder, value, Permute(shape, axes));
  return builder.Call(Op::kTranspose, {value}, {{"axes", axes}});
}

absl::StatusOr<ValueId> AddBroadcast(ops::GraphBuilder& builder, ValueId value,
                                     const Sizes& shape) {
  if (builder[value].type.sizes().Product() == shape.Product() && shape.Product() != 0) {
    return AddReshape(builder, value, shape);
  }
  return builder.Call(Op::kBroadcastTo, {value}, {{"shape", shape}});
}

absl::StatusOr<ValueId> AddSlice(ops::GraphBuilder& builder, ValueId value, int64_t axis,
                                 const Size& begin, const Size& end) {
  return builder.Call(Op::kStridedSlice, {value},
                      {{"axes", Ints{axis}},
                       {"begin", Sizes{begin}},
                       {"end", Sizes{end - begin}},
                       {"slice_mode", "exact"}});
}

Sizes VectorAlong(int64_t axis, int64_t rank, const Size& extent) {
  Sizes shape(rank - axis, 1);
  shape.front() = extent;
  return shape;
}

bool VariesOnlyAlong(const Sizes& operand, const Sizes& shape, int64_t axis) {
  if (operand.size() > shape.size()) return false;
  Sizes aligned = WithRank(operand, std::ssize(shape));
  if (aligned[axis] == shape[axis]) aligned[axis] = 1;
  return std::ranges::all_of(aligned, [](const Size& extent) { return extent == 1; });
}

bool MayOrMayNotBroadcast(const Sizes& operand, const Sizes& shape) {
  return !std::equal(operand.rbegin(), operand.rend(), shape.rbegin(),
                     [](const Size& own, const Size& size) { return own == size || own == 1; });
}

Sizes WithRank(Sizes shape, int64_t rank) {
  shape.insert(shape.begin(), rank - std::ssize(shape), 1);
  return shape;
}

}  // namespace hone::passes
