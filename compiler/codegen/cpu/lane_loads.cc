#include "compiler/codegen/cpu/lane_loads.h"

#include <algorithm>
#include <cstdint>
#include <set>

#include "compiler/loop/statement.h"
#include "compiler/tensor/integer_math.h"
#include "compiler/tensor/linear_form.h"

namespace hone::codegen {

std::optional<ShuffledLoad> MatchShuffledLoad(const Expr& lanes, const loop::Kernel& kernel) {
  if (!lanes.Is(ExprKind::kLanes) || !lanes[0].Is(ExprKind::kLoad)) return std::nullopt;
  const loop::Buffer& buffer = kernel.buffers[lanes[0].id()];
  if (buffer.scope == loop::BufferScope::kRegisters) return std::nullopt;
  LinearForm base = LinearForm::Of(lanes[0][0]);
  base.constant = 0;
  std::vector<int64_t> offsets;
  for (const Expr& lane : lanes.operands()) {
    if (!lane.Is(ExprKind::kLoad) || lane.id() != lanes[0].id() || lane.operands().size() != 1) {
      return std::nullopt;
    }
    LinearForm distance = LinearForm::Of(lane[0]);
    distance.Add(base, -1);
    if (!distance.terms.empty()) return std::nullopt;
    offsets.push_back(distance.constant);
  }
  // Two elements need only two broadcasts and a blend.
  const std::set<int64_t> distinct(offsets.begin(), offsets.end());
  const int64_t width = lanes.lanes();
  int64_t first = *distinct.begin();
  int64_t end = *distinct.rbegin() + 1;
  if (distinct.size() < 3 || end - first > 2 * width) return std::nullopt;

  // Whole vectors need no mask, and other gathers may share them. They stay within a buffer that is
  // made of whole vectors.
  const auto is_whole = [&](const LinearForm::Term& term) { return term.coefficient % width == 0; };
  if (buffer.elements.AsInt().value_or(1) % width == 0 &&
      std::ranges::all_of(base.terms, is_whole)) {
    first = FloorDivInt(first, width) * width;
    end = first + RoundUpInt(end - first, width);
  }
  base.constant = first;
  ShuffledLoad found{loop::Load(lanes[0].id(), lanes.type(),
                                loop::Ramp(base.ToExpr(), 1, static_cast<int>(end - first)))};
  for (const int64_t offset : offsets) found.picks.push_back(static_cast<int>(offset - first));
  return found;
}

}  // namespace hone::codegen
