// A team of threads reduces each element: first each member by itself, then as a tree.
#include <algorithm>
#include <bit>
#include <vector>

#include "compiler/schedule/gpu/mappings.h"
#include "compiler/tensor/linear_form.h"
#include "support/status.h"

namespace hone::schedule {
namespace {

// Wider than 2, since a barrier costs more than a load.
constexpr int64_t kTreeWidth = 4;

loop::StatementPtr ReduceInTeams(const Job& job, const Box& box, const Team& team,
                                 const Expr& piece, BlockBuilder& builder) {
  const auto [combine, term] = *MatchSimpleReduction(job.stage);
  const Expr identity = IdentityOf(combine, term.type());
  const std::vector<Expr> reduced = job.ReducedShape();
  const Expr steps = CountElements(reduced);
  const int64_t teams = builder.threads() / team.size;
  const Expr& thread = builder.thread();
  const Expr member = team.interleaved ? FloorDiv(thread, teams) : FloorMod(thread, team.size);
  const Expr element =
      piece * teams + (team.interleaved ? FloorMod(thread, teams) : FloorDiv(thread, team.size));
  const Expr has_element = Less(element, CountElements(box.extents));
  const std::vector<Expr> point = PointIn(box, element);

  const int sums = builder.AddRegisters(term.type(), team.vector);
  const auto add_steps = [&](const Expr& round) {
    const Expr first = (round * team.size + member) * team.vector;
    const auto add_step = [&](const Expr& lane) {
      std::vector<Expr> axes = point;
      for (const Expr& index : Unflatten(first + lane, reduced)) axes.push_back(index);
      const Expr value = builder.Evaluate(job, term, axes);
      return builder.Put(sums, lane, Accumulate(combine, builder.Get(sums, lane), value));
    };
    return builder.When(Less(first, steps),
                        builder.Loop(team.vector, loop::LoopKind::kVectorized, add_step));
  };
  const auto gather = [&](int buffer, const Expr& first, int64_t count, int64_t stride) {
    Expr total = builder.Get(buffer, first);
    for (int64_t i = 1; i < count; ++i) {
      total = Binary(combine, total, builder.Get(buffer, first + i * stride));
    }
    return total;
  };
  const int partial = builder.AddShared(term.type(), builder.threads());
  std::vector<loop::StatementPtr> statements = {
      builder.Loop(team.vector, loop::LoopKind::kUnrolled,
                   [&](const Expr& lane) { return builder.Put(sums, lane, identity); }),
      builder.When(has_element, builder.Loop(CeilDiv(steps, team.size * team.vector),
                                             loop::LoopKind::kSerial, add_steps)),
      builder.Put(partial, thread, gather(sums, 0, team.vector, 1))};
  for (int64_t left = team.size; left > 1;) {
    const int64_t width = std::min(left, kTreeWidth);
    left /= width;
    const Expr total = gather(partial, thread, width, left * (team.interleaved ? teams : 1));
    statements.push_back(loop::MakeBarrier());
    statements.push_back(builder.When(Less(member, left), builder.Put(partial, thread, total)));
  }
  Expr result = builder.Get(partial, thread);
  if (job.stage.initial[0] != identity) result = Binary(combine, job.stage.initial[0], result);
  statements.push_back(
      builder.When(And(has_element, Equal(member, 0)), builder.Finish(job, point, {&result, 1})));
  return loop::MakeBlock(statements);
}

}  // namespace

absl::StatusOr<Tiling> MapToThreads(const Job& job, const Box& box, const Team& team,
                                    BlockBuilder& builder) {
  const Expr steps = CountElements(job.ReducedShape());
  if (!MatchSimpleReduction(job.stage) || steps == 0) {
    return InvalidError("the stage has no steps that may run in any order");
  }
  if (!std::has_single_bit(static_cast<uint64_t>(team.size)) ||
      builder.threads() % team.size != 0 || team.vector < 1 || team.vector > 4 ||
      !IsMultipleOf(steps, team.vector)) {
    return InvalidError("the teams do not divide the block, or their vectors the steps");
  }
  return Tiling{CeilDiv(CountElements(box.extents), builder.threads() / team.size),
                [=, &job, &builder](const Expr& piece) {
                  return ReduceInTeams(job, box, team, piece, builder);
                }};
}

}  // namespace hone::schedule
