#include "compiler/passes/rewrites/merge_rearrangements.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <vector>

#include "compiler/passes/fusion/strided_layout.h"
#include "compiler/passes/rewriting.h"
#include "support/status.h"

namespace hone::passes {
namespace {

// A value whose elements, in row-major order, are those that `walk` visits in a dense `source`.
// A reshape leaves the walk alone, and a transpose reorders its runs.
struct Rearrangement {
  ValueId source = 0;
  Runs walk;
};

Rearrangement Identity(const ops::GraphBuilder& builder, ValueId value) {
  return {.source = value,
          .walk = {{.extent = builder[value].type.sizes().Product(), .stride = 1}}};
}

std::optional<Rearrangement> Transpose(const Rearrangement& operand, const Sizes& shape,
                                       const Ints& axes) {
  const std::optional<std::vector<Runs>> dealt = DealToAxes(operand.walk, shape);
  if (!dealt) return std::nullopt;
  Runs walk;
  for (const Runs& runs : Permute(*dealt, axes)) walk.insert(walk.end(), runs.begin(), runs.end());
  if (std::ssize(walk) > kMaxRank) return std::nullopt;
  return Rearrangement{.source = operand.source, .walk = Coalesce(walk)};
}

// The axes of the transpose's result. Where these can be the axes of `shape`, unit ones included,
// no reshape has to follow.
Runs ChooseAxes(const Runs& walk, const Sizes& shape) {
  const std::optional<std::vector<Runs>> dealt = DealToAxes(walk, shape);
  if (!dealt) return walk;
  Runs axes;
  for (const Runs& runs : *dealt) {
    if (runs.empty()) axes.emplace_back();
    axes.insert(axes.end(), runs.begin(), runs.end());
  }
  return std::ssize(axes) > kMaxRank ? walk : axes;
}

absl::StatusOr<ValueId> Emit(ops::GraphBuilder& builder, const Rearrangement& rearrangement,
                             const Sizes& shape) {
  if (rearrangement.walk.size() <= 1) return AddReshape(builder, rearrangement.source, shape);
  const Runs runs = ChooseAxes(rearrangement.walk, shape);
  // Unit axes stay in their places. The others lie in the source by falling stride.
  Ints places;
  for (int64_t axis = 0; axis < std::ssize(runs); ++axis) {
    if (runs[axis].extent != 1) places.push_back(axis);
  }
  Ints by_stride = places;
  std::ranges::sort(by_stride, std::greater(),
                    [&](int64_t axis) { return Roughly(runs[axis].stride); });
  Sizes source_shape(runs.size(), 1);
  Ints axes(runs.size());
  std::iota(axes.begin(), axes.end(), 0);
  for (size_t rank = 0; rank < places.size(); ++rank) {
    source_shape[places[rank]] = runs[by_stride[rank]].extent;
    axes[by_stride[rank]] = places[rank];
  }
  HONE_ASSIGN_OR_RETURN(ValueId value, AddReshape(builder, rearrangement.source, source_shape));
  HONE_ASSIGN_OR_RETURN(value, AddTranspose(builder, value, axes));
  return AddReshape(builder, value, shape);
}

}  // namespace

absl::StatusOr<Function> MergeRearrangements(const Function& function) {
  std::vector<std::optional<Rearrangement>> chains(function.size());
  return ops::RewriteFunction(
      function, [&](ops::GraphBuilder& builder, const Binding& binding, ValueId old) {
        const CallNode* transpose = binding.AsCall(Op::kTranspose);
        if ((transpose == nullptr && binding.AsCall(Op::kReshape) == nullptr) ||
            binding.type.sizes().Product() == 0) {
          return builder.Add(binding);
        }
        const ValueId operand = binding.operands[0];
        std::optional<Rearrangement>& chain = chains[old];
        chain = chains[function[old].operands[0]].value_or(Identity(builder, operand));
        // Only the run may know that a reshape keeps the number of elements.
        if (builder[operand].type.sizes().Product() != binding.type.sizes().Product()) {
          chain.reset();
          return builder.Add(binding);
        }
        if (transpose != nullptr) {
          const Sizes& shape = builder[operand].type.sizes();
          const Ints axes = transpose->attributes["axes"].AsInts();
          chain = Transpose(*chain, shape, axes);
          if (!chain) chain = Transpose(Identity(builder, operand), shape, axes);
        }
        return chain ? Emit(builder, *chain, binding.type.sizes()) : builder.Add(binding);
      });
}

}  // namespace hone::passes
