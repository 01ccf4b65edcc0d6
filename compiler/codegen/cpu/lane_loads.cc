#include "compiler/codegen/cpu/lane_loads.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <utility>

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

Expr JoinWords(std::span<const Expr> words) {
  const auto load_of = [](const Expr& e) { return e.Is(ExprKind::kWordAt) ? e[0] : e; };
  const Expr first = load_of(words[0]);
  for (int64_t bytes = 0; const Expr& word : words) {
    const Expr load = load_of(word);
    if (!load.Is(ExprKind::kLoad) || load.id() != first.id() || load.operands().size() != 1)
      return {};
    const LinearForm distance = LinearForm::Of(load[0] - first[0]);
    if (!distance.terms.empty() || distance.constant * ByteWidth(load.type()) != bytes) return {};
    bytes += ByteWidth(word.type());
  }
  return Expr::Make(ExprKind::kWordAt, words[0].type(), static_cast<int>(words.size()), 0, {first});
}

absl::flat_hash_map<Expr, ShuffledLoad> MatchLaneOperands(std::span<const loop::StatementPtr> block,
                                                          const loop::Kernel& kernel) {
  using enum ExprKind;
  // By buffer and the variable part of the offset, and then by its constant.
  absl::flat_hash_map<std::pair<int, Expr>, std::map<int64_t, Expr>> runs;
  const auto note = [&](const Expr& product) {
    if (!product.Is(kMul) && !product.Is(kFma) && !product.Is(kDot)) return;
    for (const Expr& factor : std::span(product.operands()).first(2)) {
      if (!factor.Is(kBroadcast) || ByteWidth(factor.type()) != 4) continue;
      const Expr& load = factor[0].Is(kWordAt) ? factor[0][0] : factor[0];
      if (!load.Is(kLoad) || kernel.buffers[load.id()].scope == loop::BufferScope::kRegisters)
        continue;
      LinearForm offset = LinearForm::Of(load[0]);
      const int64_t constant = std::exchange(offset.constant, 0);
      runs[{load.id(), offset.ToExpr()}][constant] = factor[0];
    }
  };
  for (const loop::StatementPtr& statement : block) {
    if (const auto* store = statement->As<loop::Store>()) Visit(store->value, note);
  }
  absl::flat_hash_map<Expr, ShuffledLoad> found;
  for (const auto& [start, by_constant] : runs) {
    std::vector<Expr> words;
    for (const auto& [constant, word] : by_constant) words.push_back(word);
    constexpr int kLanesInLoad = 4;
    for (size_t first = 0; first + kLanesInLoad <= words.size();) {
      const Expr all = JoinWords(std::span(words).subspan(first, kLanesInLoad));
      for (int lane = 0; all.defined() && lane < kLanesInLoad; ++lane)
        found[words[first + lane]] = {all, {lane}};
      first += all.defined() ? kLanesInLoad : 1;
    }
  }
  return found;
}

}  // namespace hone::codegen
