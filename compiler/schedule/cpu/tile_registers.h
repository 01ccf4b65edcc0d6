// A reduction's register tile, written a second time for a matrix unit with tiles of its own.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/schedule/loop_builder.h"
#include "compiler/schedule/schedule.h"
#include "compiler/schedule/storage.h"

namespace hone::schedule {

// `region` holds the ranges at AccumulationStart, and `flatten` gives one of the stage's
// expressions at a point. Null unless the stage's instruction has tiles, and the sums fit four.
loop::StatementPtr SumInTileRegisters(
    const Stage& stage, const StageSchedule& schedule, const Region& region, Storage& storage,
    LoopBuilder& loops, absl::FunctionRef<Expr(const Expr&, const std::vector<Expr>&)> flatten);

// How many of a sum's words each instruction takes: the most that divide them.
int64_t WordsInInstruction(const DotRow& row, int64_t words);

}  // namespace hone::schedule
