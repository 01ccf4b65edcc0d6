// Each thread computes a few rows of one vector, and any reduction for them, by itself.
#include <utility>
#include <vector>

#include "compiler/schedule/gpu/mappings.h"
#include "compiler/tensor/linear_form.h"
#include "support/status.h"

namespace hone::schedule {
namespace {

class ThreadTile {
 public:
  ThreadTile(const Job& job, const Spread& spread, std::vector<Expr> corner, BlockBuilder& builder)
      : job_(job), spread_(spread), corner_(std::move(corner)), builder_(builder) {}

  loop::StatementPtr Compute() {
    std::vector<loop::StatementPtr> statements;
    for (const Expr& initial : job_.stage.initial) {
      const int buffer = builder_.AddRegisters(initial.type(), spread_.rows * spread_.vector);
      accumulators_.push_back(buffer);
      statements.push_back(ForEachElement([&](const std::vector<Expr>&, const Expr& slot) {
        return builder_.Put(buffer, slot, initial);
      }));
    }
    if (job_.stage.IsReduction()) statements.push_back(Reduce({}));
    statements.push_back(ForEachElement([&](const std::vector<Expr>& point, const Expr& slot) {
      return builder_.Finish(job_, point, Sums(slot));
    }));
    return loop::MakeBlock(statements);
  }

 private:
  loop::StatementPtr ForEachElement(
      absl::FunctionRef<loop::StatementPtr(std::vector<Expr> point, const Expr& slot)> body) {
    return builder_.Loop(spread_.rows, loop::LoopKind::kUnrolled, [&](const Expr& row) {
      return builder_.Loop(spread_.vector, loop::LoopKind::kVectorized, [&](const Expr& lane) {
        std::vector<Expr> point = corner_;
        if (spread_.vector > 1) point.back() = point.back() + lane;
        if (spread_.rows > 1) point[point.size() - 2] = point[point.size() - 2] + row;
        return body(std::move(point), row * spread_.vector + lane);
      });
    });
  }

  std::vector<Expr> Sums(const Expr& slot) const {
    std::vector<Expr> sums;
    for (const int buffer : accumulators_) sums.push_back(builder_.Get(buffer, slot));
    return sums;
  }

  // `steps` has the reduced axes that are already fixed.
  loop::StatementPtr Reduce(std::vector<Expr> steps) {
    const std::vector<Expr> shape = job_.ReducedShape();
    const std::span<const Expr> left = std::span(shape).subspan(steps.size());
    if (left.empty()) {
      return ForEachElement([&](std::vector<Expr> point, const Expr& slot) {
        point.insert(point.end(), steps.begin(), steps.end());
        return Step(point, slot);
      });
    }
    const int64_t count = CountElements(left).AsInt().value_or(INT64_MAX);
    if (count == 0) return nullptr;
    const loop::LoopKind kind =
        count <= spread_.unroll ? loop::LoopKind::kUnrolled : loop::LoopKind::kSerial;
    return builder_.Loop(left[0], kind, [&](const Expr& step) {
      steps.push_back(step);
      return Reduce(steps);
    });
  }

  loop::StatementPtr Step(const std::vector<Expr>& point, const Expr& slot) {
    const std::vector<Expr> sums = Sums(slot);
    if (const std::optional<SimpleReduction> simple = MatchSimpleReduction(job_.stage)) {
      const Expr term = builder_.Evaluate(job_, simple->term, point);
      return builder_.Put(accumulators_[0], slot, Accumulate(simple->combine, sums[0], term));
    }
    // All of a tuple's results are computed before any is replaced.
    std::vector<loop::StatementPtr> computed;
    std::vector<loop::StatementPtr> replaced;
    for (size_t i = 0; i < sums.size(); ++i) {
      const int next = builder_.AddRegisters(sums[i].type(), spread_.rows * spread_.vector);
      const Expr value = builder_.Evaluate(job_, job_.stage.values[i], point);
      computed.push_back(builder_.Put(next, slot, Substitute(value, ExprKind::kAccumulator, sums)));
      replaced.push_back(builder_.Put(accumulators_[i], slot, builder_.Get(next, slot)));
    }
    return loop::MakeBlock({loop::MakeBlock(computed), loop::MakeBlock(replaced)});
  }

  const Job& job_;
  Spread spread_;
  std::vector<Expr> corner_;
  BlockBuilder& builder_;
  std::vector<int> accumulators_;
};

}  // namespace

absl::StatusOr<Tiling> MapToThreads(const Job& job, const Box& box, const Spread& spread,
                                    BlockBuilder& builder) {
  if (spread.vector > 4 || spread.rows > 8 || spread.unroll > 64) {
    return InvalidError("a thread would have too much code");
  }
  // The corners of the threads' tiles.
  std::vector<int64_t> steps(box.extents.size(), 1);
  std::vector<Expr> grid = box.extents;
  Spread fitted = spread;
  for (size_t back = 1; int64_t* step : {&fitted.vector, &fitted.rows}) {
    const size_t axis = grid.size() - back++;
    if (*step == 1) continue;
    if (*step == 0 || axis >= grid.size() || grid[axis].AsInt().value_or(0) % *step != 0) {
      return InvalidError("a thread's tile does not divide the result");
    }
    if (!IsMultipleOf(grid[axis], *step)) *step = 1;
    grid[axis] = FloorDiv(grid[axis], steps[axis] = *step);
  }
  const Expr tiles = CountElements(grid);

  return Tiling{CeilDiv(tiles, builder.threads()), [=, &job, &builder](const Expr& piece) {
                  const Expr index = piece * builder.threads() + builder.thread();
                  std::vector<Expr> corner = Unflatten(index, grid);
                  for (size_t d = 0; d < corner.size(); ++d) {
                    corner[d] = corner[d] * steps[d] + box.origin[d];
                  }
                  return builder.When(Less(index, tiles),
                                      ThreadTile(job, fitted, corner, builder).Compute());
                }};
}

}  // namespace hone::schedule
