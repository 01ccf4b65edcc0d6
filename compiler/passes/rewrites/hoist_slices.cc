#include "compiler/passes/rewrites/hoist_slices.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/passes/fusion/groups.h"
#include "compiler/passes/rewriting.h"
#include "support/status.h"

namespace hone::passes {
namespace {

constexpr int64_t kWhole = -1;

// The elements from `begin` up to `end` along one axis, or the whole tensor.
struct Part {
  int64_t axis = kWhole;
  Size begin = 0;
  Size end = 0;

  bool IsWhole() const { return axis == kWhole; }
  Part Along(int64_t other) const { return other == kWhole ? Part() : Part{other, begin, end}; }
  friend bool operator==(const Part&, const Part&) = default;
};

// The part that a slice takes, if it cuts one axis and skips nothing within it.
Part PartTakenBy(const Function& function, const Binding& binding) {
  const CallNode* slice = binding.AsCall(Op::kStridedSlice);
  if (slice == nullptr || binding.type.sizes().Product() == 0) return {};
  const Sizes& from = function[binding.operands[0]].type.sizes();
  const Sizes& to = binding.type.sizes();
  const Sizes begins = slice->attributes["begin"].AsSizes();
  const Sizes steps = slice->attributes["strides"].AsSizes();
  Part part;
  for (int64_t axis = 0; axis < std::ssize(from); ++axis) {
    if (steps[axis] != 1 || (to[axis] != from[axis] && !part.IsWhole())) return {};
    if (to[axis] != from[axis]) part = {axis, begins[axis], begins[axis] + to[axis]};
  }
  return part;
}

// The operand's axis that broadcasts to the result's `axis`, unless the operand is repeated there.
int64_t BroadcastAxis(const Sizes& operand, const Sizes& result, int64_t axis) {
  const int64_t own = axis + std::ssize(operand) - std::ssize(result);
  return own >= 0 && operand[own] == result[axis] ? own : kWhole;
}

// The axis of `from` that a reshape turns into `axis` of `to`, without splitting or merging it.
std::optional<int64_t> AxisBeforeReshape(const Sizes& from, const Sizes& to, int64_t axis) {
  const Size outer = to.Product(0, axis);
  Size passed = 1;
  for (int64_t own = 0; own < std::ssize(from); passed *= from[own++]) {
    if (passed == outer && from[own] == to[axis]) return own;
  }
  return std::nullopt;
}

std::optional<Ints> ProductAxes(const Function& function, const Binding& product, int64_t axis) {
  const Sizes& result = product.type.sizes();
  const Attributes& attributes = product.As<CallNode>()->attributes;
  Ints axes;
  for (const int64_t side : {0, 1}) {
    const Sizes& operand = function[product.operands[side]].type.sizes();
    if (operand.size() < 2) return std::nullopt;
    const int64_t in_matrix = axis - (std::ssize(result) - 2);  // 0 for rows, 1 for columns.
    const bool transposed = attributes[side == 0 ? "transpose_a" : "transpose_b"].AsBool();
    const int64_t kept = std::ssize(operand) - 2 + (transposed ? 1 - side : side);
    axes.push_back(in_matrix < 0 ? BroadcastAxis(operand, result, axis)
                                 : (in_matrix == side ? kept : kWhole));
  }
  return axes;
}

// If the call can compute a slice along `axis` from slices of its operands: each one's axis.
std::optional<Ints> OperandAxes(const Function& function, const Binding& binding, int64_t axis) {
  const CallNode* call = binding.As<CallNode>();
  if (call == nullptr) return std::nullopt;
  const Sizes& result = binding.type.sizes();
  Ints axes(binding.operands.size(), kWhole);
  if (IsCallOf(binding, ops::OpFamily::kElementwise)) {
    for (size_t i = 0; i < axes.size(); ++i) {
      axes[i] = BroadcastAxis(function[binding.operands[i]].type.sizes(), result, axis);
    }
    return axes;
  }
  switch (call->op) {
    case Op::kMatmul:
      return ProductAxes(function, binding, axis);
    case Op::kDenseBlocks:
      if (axis + 1 == std::ssize(result)) return std::nullopt;
      axes[0] = axis;
      return axes;
    case Op::kTranspose:
      return Ints{call->attributes["axes"].AsInts()[axis]};
    case Op::kReshape: {
      const Sizes& from = function[binding.operands[0]].type.sizes();
      const std::optional<int64_t> before = AxisBeforeReshape(from, result, axis);
      return before ? std::optional(Ints{*before}) : std::nullopt;
    }
    case Op::kSoftmax:
    case Op::kLogSoftmax:
    case Op::kLayerNorm:
      if (call->attributes["axis"].AsInt() == axis) return std::nullopt;
      axes[0] = axis;
      return axes;
    default:
      return std::nullopt;
  }
}

// A call that computes only a part of its result, from these parts of its operands.
struct Narrowing {
  Part result;
  std::vector<Part> operands;
};

std::vector<std::optional<Narrowing>> FindNarrowings(const Function& function) {
  std::vector<std::optional<Narrowing>> narrowings(function.size());
  std::vector<std::optional<Part>> used(function.size());
  used[function.result] = Part();
  for (ValueId value = function.size() - 1; value >= 0; --value) {
    const Binding& binding = function[value];
    std::vector<Part> asked(binding.operands.size());
    const Part part = used[value].value_or(Part());
    if (const Part taken = PartTakenBy(function, binding); !taken.IsWhole()) {
      asked = {taken};
    } else if (!part.IsWhole()) {
      if (const std::optional<Ints> axes = OperandAxes(function, binding, part.axis)) {
        std::ranges::transform(*axes, asked.begin(), [&](int64_t a) { return part.Along(a); });
        narrowings[value] = {part, asked};
      }
    }
    for (size_t i = 0; i < asked.size(); ++i) {
      std::optional<Part>& so_far = used[binding.operands[i]];
      so_far = so_far.value_or(asked[i]) == asked[i] ? asked[i] : Part();
    }
  }
  // Cheap calls are better left whole, as the epilogue of a producer that is.
  for (ValueId value = 0; value < function.size(); ++value) {
    const auto is_narrowed = [&](ValueId operand) { return narrowings[operand].has_value(); };
    if (!IsAnchor(function[value]) && std::ranges::none_of(function[value].operands, is_narrowed)) {
      narrowings[value].reset();
    }
  }
  return narrowings;
}

}  // namespace

absl::StatusOr<Function> HoistSlices(const Function& function) {
  const std::vector<std::optional<Narrowing>> narrowings = FindNarrowings(function);
  return ops::RewriteFunction(
      function,
      [&](ops::GraphBuilder& builder, const Binding& binding,
          ValueId old) -> absl::StatusOr<ValueId> {
        const std::vector<ValueId>& operands = function[old].operands;
        if (binding.AsCall(Op::kStridedSlice) != nullptr && narrowings[operands[0]]) {
          return binding.operands[0];
        }
        const std::optional<Narrowing>& narrowing = narrowings[old];
        if (!narrowing) return builder.Add(binding);
        Binding narrow = binding;
        for (size_t i = 0; i < operands.size(); ++i) {
          const Part& part = narrowing->operands[i];
          if (part.IsWhole() || narrowings[operands[i]]) continue;
          HONE_ASSIGN_OR_RETURN(narrow.operands[i], AddSlice(builder, narrow.operands[i], part.axis,
                                                             part.begin, part.end));
        }
        if (binding.AsCall(Op::kReshape) == nullptr) return builder.Add(std::move(narrow));
        Sizes shape = binding.type.sizes();
        shape[narrowing->result.axis] = narrowing->result.end - narrowing->result.begin;
        return AddReshape(builder, narrow.operands[0], shape);
      });
}

}  // namespace hone::passes
