#include "compiler/loop/prefetch.h"

#include <vector>

#include "compiler/tensor/integer_math.h"
#include "compiler/tensor/linear_form.h"
#include "compiler/tensor/simplify.h"

namespace hone {
namespace {

constexpr int64_t kCacheLineBytes = 64;
constexpr int64_t kMostLinesInOneStep = 16;

class Prefetcher {
 public:
  explicit Prefetcher(int buffer) : buffer_(buffer) {}

  StatementPtr Insert(const StatementPtr& statement) {
    const auto insert = [&](const StatementPtr& child) { return Insert(child); };
    const auto* loop = statement->As<For>();
    if (loop == nullptr) return MapChildren(statement, insert);
    if (IsTileLoop(loop->kind)) return statement;

    simplifier_.Assume(loop->variable, loop->count);
    loops_.push_back(loop);
    const Expr load = FindLoadInTile(*loop->body);
    const StatementPtr body =
        load.defined() ? MakeBlock({Requests(load), loop->body}) : Insert(loop->body);
    loops_.pop_back();
    return MakeFor(loop->variable, loop->count, loop->kind, body);
  }

 private:
  // A load of the buffer with only tile loops around it, at their first iteration.
  Expr FindLoadInTile(const Statement& statement) const {
    Expr found;
    if (const auto* store = statement.As<Store>()) {
      Visit(store->value, [&](const Expr& node) {
        if (node.Is(ExprKind::kLoad) && node.id() == buffer_) found = node;
      });
      return found;
    }
    const auto* loop = statement.As<For>();
    if (loop != nullptr && !IsTileLoop(loop->kind)) return found;
    for (const StatementPtr& child : Children(statement)) {
      if (!found.defined()) found = FindLoadInTile(*child);
    }
    return found.defined() && loop != nullptr ? Substitute(found, loop->variable, 0) : found;
  }

  // How far `offset` moves when the outermost `depth` loops take their next step.
  Expr NextStep(const Expr& offset, size_t depth, const Expr& after_the_last) const {
    if (depth == 0) return after_the_last;
    const For& loop = *loops_[depth - 1];
    const std::optional<int64_t> stride = StrideAlong(offset, loop.variable);
    if (!stride) return after_the_last;
    if (depth == 1) return *stride;
    return Select(Less(loop.variable + 1, loop.count), *stride,
                  NextStep(offset, depth - 1, after_the_last) - loop.variable * *stride);
  }

  StatementPtr Requests(const Expr& load) const {
    Expr panel = load[0];
    const int64_t step = StrideAlong(panel, loops_.back()->variable).value_or(0);
    if (step <= 0) return nullptr;

    // Outwards: the loops that stream through the panel, then those that do so again.
    Expr steps_done = 0;
    int64_t steps = 1;
    int64_t passes = 1;
    size_t depth = loops_.size();
    for (; depth > 0 && loops_[depth - 1]->kind == LoopKind::kSerial; --depth) {
      const For& loop = *loops_[depth - 1];
      const std::optional<int64_t> stride = StrideAlong(panel, loop.variable);
      const int64_t count = simplifier_.BoundsOf(loop.count).high;
      const bool streams = passes == 1 && stride == step * steps;
      if ((!streams && stride != 0) || count <= 0 || count == Bounds::kNone) break;
      steps_done = steps_done + loop.variable * steps;
      steps *= count;
      if (!streams) passes *= count;
      panel = Substitute(panel, loop.variable, 0);
    }
    const int64_t advance = CeilDivInt(step, passes);
    const int64_t line = kCacheLineBytes / ByteWidth(load.type());
    if (advance > line * kMostLinesInOneStep) return nullptr;
    const Expr next = panel + NextStep(panel, depth, step * steps / passes) + steps_done * advance;
    std::vector<StatementPtr> requests;
    for (int64_t ahead = 0; ahead < advance; ahead += line) {
      requests.push_back(MakePrefetch(buffer_, simplifier_.Simplify(next + ahead)));
    }
    return MakeBlock(requests);
  }

  int buffer_;
  Simplifier simplifier_;
  std::vector<const For*> loops_;
};

}  // namespace

StatementPtr PrefetchNextPanel(const StatementPtr& statement, int buffer) {
  return statement == nullptr ? nullptr : Prefetcher(buffer).Insert(statement);
}

}  // namespace hone
