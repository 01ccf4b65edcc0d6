#include "compiler/schedule/loop_builder.h"

#include <algorithm>
#include <bit>

#include "support/status.h"

namespace hone::schedule {
namespace {

using enum ExprKind;

constexpr int64_t kMostIterationsTried = 1 << 14;
constexpr int64_t kMostLanes = 64;
// In loop bodies after unrolling. Code this large is slow to compile and no faster to run.
constexpr int64_t kLargestCode = 1 << 14;

}  // namespace

std::optional<std::set<int64_t>> LoopBuilder::PossibleValues(const Expr& expr) const {
  if (expr.Is(kInt)) return std::set{expr.int_value()};
  std::vector<bool> matters(counts_.size());
  bool is_known = true;
  const auto mark = [&](const Expr& node) {
    if (node.Is(kVariable)) matters[node.id()] = true;
    if (node.Is(kSymbol)) is_known = false;
  };
  Visit(expr, mark);
  for (size_t depth = counts_.size(); depth-- > 0;) {
    if (matters[depth]) Visit(counts_[depth], mark);
  }
  if (!is_known) return std::nullopt;

  std::set<int64_t> values;
  std::vector<int64_t> variables(counts_.size());
  int64_t budget = kMostIterationsTried;
  const auto explore = [&](const auto& self, size_t depth) -> void {
    while (depth < counts_.size() && !matters[depth]) ++depth;
    if (depth == counts_.size()) {
      values.insert(loop::EvaluateIndex(expr, variables));
      return;
    }
    const int64_t count = loop::EvaluateIndex(counts_[depth], variables);
    budget -= count;
    for (variables[depth] = 0; variables[depth] < count && budget >= 0; ++variables[depth]) {
      self(self, depth + 1);
    }
  };
  explore(explore, 0);
  if (budget < 0 || values.empty()) return std::nullopt;
  return values;
}

Bounds LoopBuilder::BoundsOf(const Expr& extent) const {
  const auto values = PossibleValues(extent);
  if (values) return {*values->begin(), *values->rbegin()};
  Bounds bounds = simplifier_.BoundsOf(extent);
  if (IsAssumedPositive(extent)) bounds.low = std::max<int64_t>(bounds.low, 1);
  return bounds;
}

bool LoopBuilder::IsAssumedPositive(const Expr& extent) const {
  return std::ranges::count(positive_, extent) != 0;
}

loop::StatementPtr LoopBuilder::Scoped(absl::FunctionRef<loop::StatementPtr()> build) {
  const size_t before = positive_.size();
  loop::StatementPtr statement = build();
  positive_.resize(before);
  return statement;
}

Expr LoopBuilder::Settle(const Expr& extent) const {
  Expr simple = Simplify(extent);
  if (simple.Is(kInt)) return simple;
  const Bounds bounds = BoundsOf(simple);
  return bounds.low == bounds.high ? Expr(bounds.low) : simple;
}

Range LoopBuilder::Intersect(const Range& range, const Expr& low, const Expr& high) const {
  const auto is_never_negative = [&](const Expr& e) { return BoundsOf(Simplify(e)).low >= 0; };
  const Expr min = is_never_negative(range.min - low) ? range.min : Simplify(Max(range.min, low));
  const Expr end = is_never_negative(high - range.end()) ? range.end() : Min(range.end(), high);
  Expr extent = end - min;
  if (!is_never_negative(extent)) extent = Max(extent, 0);
  // With symbols, nothing else would show that clamping cannot make the range longer.
  if (BoundsOf(Simplify(extent)).high == Bounds::kNone) extent = Min(extent, range.extent);
  return {min, Settle(extent)};
}

loop::StatementPtr LoopBuilder::MakeLoop(const Expr& count, loop::LoopKind kind,
                                         absl::FunctionRef<loop::StatementPtr(const Expr&)> body) {
  if (count.AsInt() == 0 || !status_.ok()) return nullptr;
  if (count.AsInt() == 1) return body(0);
  if (loop::IsTileLoop(kind) && !count.Is(kInt)) {
    Fail(InvalidError("an unrolled or vectorized loop runs ", ToString(count), " times"));
    return nullptr;
  }
  const int64_t repeats = kind == loop::LoopKind::kUnrolled ? count.int_value() : 1;
  code_size_ += copies_ * std::min(repeats, kLargestCode + 1);
  if (code_size_ > kLargestCode ||
      (kind == loop::LoopKind::kVectorized && count.int_value() > kMostLanes)) {
    Fail(InvalidError("the schedule makes too much code"));
    return nullptr;
  }
  const Expr variable = Variable(static_cast<int>(counts_.size()));
  simplifier_.Assume(variable, BoundsOf(count).high);
  counts_.push_back(count);
  copies_ *= repeats;
  loop::StatementPtr statement = loop::MakeFor(variable, count, kind, body(variable));
  copies_ /= repeats;
  counts_.pop_back();
  return statement;
}

loop::StatementPtr LoopBuilder::Peel(const Loop& loop, const Range& range,
                                     absl::FunctionRef<loop::StatementPtr(const Range&)> body) {
  const Expr whole = Settle(FloorDiv(range.extent, loop.step));
  std::vector<loop::StatementPtr> parts = {MakeLoop(whole, loop.kind, [&](const Expr& i) {
    return body({Simplify(range.min + i * loop.step), loop.step});
  })};
  const Expr start = Simplify(range.min + whole * loop.step);
  const Expr rest = Settle(FloorMod(range.extent, loop.step));
  if (const auto sizes = PossibleValues(rest)) {
    for (const int64_t size : *sizes) {
      if (size != 0) parts.push_back(loop::MakeIf(Equal(rest, size), body({start, size})));
    }
  } else {
    // A piece for each bit of the rest, so that a few variants of the code serve every size.
    const auto most = static_cast<uint64_t>(std::clamp<int64_t>(BoundsOf(rest).high, 0, loop.step));
    for (auto size = static_cast<int64_t>(std::bit_floor(most)); size > 0; size /= 2) {
      const Expr done = FloorDiv(rest, 2 * size) * (2 * size);
      parts.push_back(loop::MakeIf(Simplify(Equal(FloorMod(FloorDiv(rest, size), 2), 1)),
                                   body({Simplify(start + done), size})));
    }
  }
  return loop::MakeBlock(parts);
}

loop::StatementPtr LoopBuilder::Iterate(const Loop& loop, const Range& range,
                                        absl::FunctionRef<loop::StatementPtr(const Range&)> body) {
  if (range.extent.AsInt() == 1) return body(range);
  // Tasks share one body, so they cannot peel.
  if (loop.step == 1 || (loop.tail == Tail::kPeel && loop.kind != loop::LoopKind::kParallel)) {
    return Peel(loop, range, body);
  }
  return MakeLoop(Settle(CeilDiv(range.extent, loop.step)), loop.kind, [&](const Expr& i) {
    const Expr piece = Settle(Min(range.extent - i * loop.step, loop.step));
    return Scoped([&] {
      AssumePositive(piece);
      return body({Simplify(range.min + i * loop.step), piece});
    });
  });
}

loop::StatementPtr LoopBuilder::Nest(std::span<const Loop> loops, const Region& region,
                                     absl::FunctionRef<loop::StatementPtr(const Region&)> body) {
  if (loops.empty()) return body(region);
  return Iterate(loops[0], region[loops[0].axis], [&](const Range& piece) {
    Region inner = region;
    inner[loops[0].axis] = piece;
    return Nest(loops.subspan(1), inner, body);
  });
}

}  // namespace hone::schedule
