#include "compiler/schedule/gpu/mapping_rule.h"

#include <algorithm>
#include <vector>

#include "compiler/schedule/access.h"
#include "compiler/tensor/integer_math.h"
#include "compiler/tensor/linear_form.h"

namespace hone::schedule {
namespace {

std::vector<int64_t> Dividing(const Expr& extent, std::vector<int64_t> options) {
  std::erase_if(options, [&](int64_t option) { return !IsMultipleOf(extent, option); });
  return options;
}

// From `least`, up to the first that reaches `enough`, but not past `most`.
std::vector<int64_t> Powers(int64_t least, int64_t enough, int64_t most) {
  std::vector<int64_t> powers = {std::min(least, most)};
  while (powers.back() < enough && 2 * powers.back() <= most) powers.push_back(2 * powers.back());
  return powers;
}

}  // namespace

bool HasContiguousSteps(const Workload& workload, const Stage& stage) {
  return std::ranges::any_of(ReadsOf(stage), [&](const Expr& read) {
    const bool varies = stage.rank == 0 || Contains(read, Axis(stage.rank - 1));
    return varies && ElementStride(workload, read, stage.axis_count() - 1) == 1;
  });
}

Spread ChooseSpread(const Job& job, const JobSetting& setting, Decider& decider) {
  constexpr int64_t kMostUnrolled = 49;
  constexpr int64_t kMostOperations = 12'000;  // Nodes of expressions, once written out.
  const std::vector<Expr>& shape = setting.box.extents;
  const int64_t size = job.stage.values[0].size() + job.writes[0].value.size();
  const auto within_limit = [&](std::vector<int64_t> options, int64_t others) {
    std::erase_if(options, [&](int64_t n) { return n > 1 && n * others * size > kMostOperations; });
    return options;
  };
  Spread spread;
  if (!shape.empty()) {
    const int64_t each = TypicalElements(shape) / (setting.blocks * setting.threads);
    spread.vector = decider.Decide(setting.name + ".vector",
                                   within_limit(Dividing(shape.back(), {1, 2, 4}), 1), each);
  }
  if (!job.stage.IsReduction()) return spread;
  if (shape.size() > 1) {
    const std::vector<int64_t> rows = Dividing(shape[shape.size() - 2], {1, 2, 3, 4, 7});
    spread.rows = decider.Decide(setting.name + ".rows", within_limit(rows, spread.vector), 1);
  }
  std::vector<int64_t> unrolls = {1};
  const std::vector<Expr> reduced = job.ReducedShape();
  for (size_t axes = 1; axes <= reduced.size(); ++axes) {
    const int64_t steps = CountElements(std::span(reduced).last(axes)).AsInt().value_or(0);
    if (steps > 0 && steps <= kMostUnrolled) unrolls.push_back(steps);
  }
  spread.unroll = decider.Decide(setting.name + ".unroll",
                                 within_limit(unrolls, spread.vector * spread.rows), 9);
  return spread;
}

Team ChooseTeam(const Workload& workload, const Job& job, const JobSetting& setting,
                Decider& decider) {
  const int64_t steps = TypicalElements(job.ReducedShape());
  const int64_t elements = std::max<int64_t>(TypicalElements(setting.box.extents), 1);
  const bool is_contiguous = HasContiguousSteps(workload, job.stage);
  Team team{.interleaved = !is_contiguous};
  if (is_contiguous) {
    team.vector =
        decider.Decide(setting.name + ".vector",
                       Dividing(CountElements(job.ReducedShape()), {1, 2, 4}), steps / 32);
  }
  const int64_t filling = setting.blocks * setting.threads / elements;
  team.size =
      decider.Decide(setting.name + ".team", Powers(2, steps / team.vector, setting.threads),
                     std::max<int64_t>(filling, is_contiguous ? 8 : 2));
  return team;
}

BlockTile ChooseBlockTile(const MatrixView& view, loop::Multiplier multiplier,
                          const JobSetting& setting, Decider& decider) {
  const bool uses_warps = multiplier != loop::Multiplier::kThreads;
  const int64_t workers = uses_warps ? setting.threads / kWarpThreads : setting.threads;
  // In workers' elements.
  const int64_t rows =
      CeilDivInt(std::max<int64_t>(view.rows.index.Typical(), 1), uses_warps ? 16 : 1);
  const int64_t columns =
      CeilDivInt(std::max<int64_t>(view.columns.index.Typical(), 1), uses_warps ? 8 : 1);
  const int64_t each =
      rows * columns * std::max<int64_t>(view.batch.Typical(), 1) / (setting.blocks * workers);

  BlockTile tile{.multiplier = multiplier};
  // As many workers along each side as it can use, and a square if both can use many.
  const int64_t across = std::max(std::min<int64_t>(columns, uses_warps ? 2 : 16), workers / rows);
  tile.across =
      decider.Decide(setting.name + ".across", Powers(uses_warps ? 1 : 2, 64, workers), across);
  tile.columns =
      decider.Decide(setting.name + ".columns", Powers(1, CeilDivInt(columns, tile.across), 8),
                     std::clamp<int64_t>(each / 2, 1, 4));
  tile.rows = decider.Decide(setting.name + ".rows",
                             Powers(1, CeilDivInt(rows, workers / tile.across), uses_warps ? 4 : 8),
                             std::clamp<int64_t>(each / tile.columns, 1, uses_warps ? 2 : 4));
  tile.padding = uses_warps ? 4 : decider.Decide(setting.name + ".padding", {0, 4}, 4);

  constexpr int64_t kMostStagedRegisters = 48;
  const auto fits = [&](int64_t depth, int64_t buffers) {
    BlockTile trial = tile;
    trial.depth = depth;
    trial.buffers = buffers;
    const TileLayout layout(trial, setting.threads);
    return layout.SharedBytes(trial) <= setting.shared_bytes &&
           (layout.rows.size + layout.columns.size) * depth <=
               kMostStagedRegisters * setting.threads;
  };
  const int64_t least = multiplier == loop::Multiplier::kFloat16 ? 16 : (uses_warps ? 8 : 4);
  std::vector<int64_t> depths =
      Powers(least, std::max<int64_t>(view.depth.Typical(), 1), uses_warps ? 64 : 32);
  std::erase_if(depths, [&](int64_t depth) { return depth > least && !fits(depth, 1); });
  tile.depth = decider.Decide(setting.name + ".depth", depths, uses_warps ? 32 : 16);
  const int64_t slices = CeilDivInt(view.depth.Typical(), tile.depth);
  std::vector<int64_t> buffers = {1};
  while (buffers.back() < std::min<int64_t>(slices, setting.copies_asynchronously ? 4 : 2) &&
         fits(tile.depth, buffers.back() + 1))
    buffers.push_back(buffers.back() + 1);
  tile.buffers = decider.Decide(setting.name + ".buffers", buffers, 2);

  return tile;
}

}  // namespace hone::schedule
