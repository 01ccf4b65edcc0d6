// The register tile of a reduction.
#pragma once

#include <span>
#include <vector>

#include "compiler/schedule/loop_builder.h"
#include "compiler/schedule/schedule.h"
#include "compiler/schedule/storage.h"

namespace hone::schedule {

// The position from which a reduction's loops are all reduced over, unrolled or vectorized.
int AccumulationStart(const Stage& stage, const StageSchedule& schedule);

// One accumulator for each element of the tile. If the vectorized axis is reduced over, each
// element has several vectors of partial results instead, which are combined at the end.
class Accumulators {
 public:
  // `region` holds the ranges at AccumulationStart.
  Accumulators(const Stage& stage, const StageSchedule& schedule, const Region& region,
               Storage& storage, LoopBuilder& loops);

  // From the initial values, or from where an earlier block of the reduction left off.
  loop::StatementPtr Begin();
  // Says where the innermost tile starts, before the steps within it.
  void EnterTile(const Region& region);
  // One step at `point`. The values still refer to the accumulators as kAccumulator.
  loop::StatementPtr Step(std::span<const Expr> point, const std::vector<Expr>& values);
  // Stores the results.
  loop::StatementPtr End();

 private:
  Expr Previous(int result, std::span<const Expr> point) const;
  Expr CombinePartials(const Expr& offset) const;

  const Stage& stage_;
  Storage& storage_;
  LoopBuilder& loops_;
  Region region_;
  std::vector<Loop> tile_loops_;  // Over the accumulators.
  BufferView layout_;             // Of the accumulators, by axis.
  std::vector<int> buffers_;      // One for each result.
  std::vector<int> staged_;       // Holds a tuple's next values until all have been computed.
  Expr is_first_block_;
  // If the vectorized axis is reduced over: that axis, and the partial results of each element.
  int partial_axis_ = -1;
  int partials_ = 1;
  int lanes_ = 1;
};

// The first element of each range.
std::vector<Expr> Corner(const Region& region);

}  // namespace hone::schedule
