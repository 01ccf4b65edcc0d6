#include "compiler/passes/rewrites/simplify_movement.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/passes/fusion/view.h"
#include "compiler/passes/rewriting.h"
#include "support/status.h"

namespace hone::passes {
namespace {

bool ChangesNothing(const Function& function, const Binding& binding) {
  if (binding.operands.empty() || function[binding.operands[0]].type != binding.type) return false;
  if (const CallNode* pad = binding.AsCall(Op::kPad)) {
    return std::ranges::all_of(pad->attributes["pad_width"].AsList(),
                               [](const Attribute& width) { return width == Ints{0, 0}; });
  }
  if (binding.AsCall(Op::kConcatenate) != nullptr) return true;
  const std::optional<ValueView> view = ValueView::Match(function, binding);
  const StridedLayout dense = DenseLayout(binding.type.sizes());
  return view && view->Apply(dense) == dense;
}

// Not for pools, whose own padding is not made of zeros.
absl::StatusOr<ValueId> AbsorbPad(ops::GraphBuilder& builder, const Binding& binding) {
  const Binding& padded = builder[binding.operands[0]];
  const CallNode* pad = padded.AsCall(Op::kPad);
  if (pad == nullptr || pad->attributes["pad_mode"].AsString() != "constant" ||
      (padded.operands.size() == 2 && ScalarOf(builder[padded.operands[1]]) != 0.0)) {
    return builder.Add(binding);
  }
  Binding merged = binding;
  Attributes& attributes = std::get<CallNode>(merged.node).attributes;
  const std::string layout = attributes["data_layout"].AsString();
  Sizes padding = attributes["padding"].AsSizes();
  const size_t spatial_rank = padding.size() / 2;
  const std::string_view spatial = std::string_view("DHW").substr(3 - spatial_rank);
  for (size_t axis = 0; axis < layout.size(); ++axis) {
    const Sizes width = pad->attributes["pad_width"].AsList()[axis].AsSizes();
    if (width == Sizes{0, 0}) continue;
    const size_t position = spatial.find(layout[axis]);
    if (position == std::string_view::npos || !width[0].IsAtLeast(0) || !width[1].IsAtLeast(0)) {
      return builder.Add(binding);
    }
    padding[position] += width[0];
    padding[spatial_rank + position] += width[1];
  }
  attributes.Set("padding", padding);
  merged.operands[0] = padded.operands[0];
  AppendSources(merged.sources, padded);
  return builder.Add(merged);
}

// Densely connected networks concatenate (a, b), then (a, b, c), and so on. Written as ((a, b), c),
// all of them can share one storage.
class Concatenations {
 public:
  absl::StatusOr<ValueId> Add(ops::GraphBuilder& builder, Binding binding) {
    const std::vector<ValueId> parts = binding.operands;
    const int64_t axis = binding.As<CallNode>()->attributes["axis"].AsInt();
    Earlier& earlier = latest_[{parts[0], axis}];
    if (!earlier.parts.empty() && earlier.parts.size() < parts.size() &&
        std::equal(earlier.parts.begin(), earlier.parts.end(), parts.begin())) {
      binding.operands.assign(parts.begin() + std::ssize(earlier.parts) - 1, parts.end());
      binding.operands[0] = earlier.value;
    }
    HONE_ASSIGN_OR_RETURN(const ValueId value, builder.Add(binding));
    earlier = {.parts = parts, .value = value};
    return value;
  }

 private:
  struct Earlier {
    std::vector<ValueId> parts;
    ValueId value = 0;
  };
  absl::flat_hash_map<std::pair<ValueId, int64_t>, Earlier> latest_;  // By first part and axis.
};

}  // namespace

absl::StatusOr<Function> SimplifyMovement(const Function& function) {
  Concatenations concatenations;
  return ops::RewriteFunction(
      function,
      [&](ops::GraphBuilder& builder, const Binding& binding, ValueId) -> absl::StatusOr<ValueId> {
        if (IsCallOf(binding, ops::OpFamily::kConvolution)) return AbsorbPad(builder, binding);
        if (ChangesNothing(builder.function(), binding)) return binding.operands[0];
        if (binding.AsCall(Op::kConcatenate) != nullptr)
          return concatenations.Add(builder, binding);
        return builder.Add(binding);
      });
}

}  // namespace hone::passes
