#include "compiler/schedule/regions.h"

#include <algorithm>

#include "compiler/schedule/access.h"
#include "compiler/schedule/masked_steps.h"
#include "compiler/tensor/linear_form.h"
#include "compiler/tensor/size.h"

namespace hone::schedule {
namespace {

using enum ExprKind;

void AddOnce(std::vector<Expr>& exprs, const Expr& expr) {
  if (std::ranges::count(exprs, expr) == 0) exprs.push_back(expr);
}

bool IsInside(const Expr& index, const Expr& extent, const Simplifier& simplifier) {
  return simplifier.BoundsOf(index).low >= 0 && simplifier.BoundsOf(extent - index).low > 0;
}

// The most that an index can be, if it never falls as an axis rises.
std::optional<Size> LargestOf(const Expr& index, const Stage& stage) {
  const LinearForm form = LinearForm::Of(index);
  Size sum = form.constant;
  for (const auto& [atom, coefficient] : form.terms) {
    std::optional<Size> term;
    if (atom.Is(kAxis)) term = Size::Of(stage.extents[atom.id()]) - 1;
    if (atom.Is(kFloorMod) && atom[1].AsInt() > 0) term = atom[1].int_value() - 1;
    if (atom.Is(kFloorDiv) && atom[1].AsInt() > 0) {
      if (const std::optional<Size> dividend = LargestOf(atom[0], stage))
        term = FloorDiv(*dividend, Size(atom[1].int_value()));
    }
    if (!term || coefficient < 0) return std::nullopt;
    sum += *term * coefficient;
  }
  return sum;
}

// The simplifier knows only numbers as bounds.
bool IsInsideOpenAxis(const Expr& index, const Expr& extent, const Stage& stage,
                      const Simplifier& simplifier) {
  if (extent.Is(kInt) || simplifier.BoundsOf(index).low < 0) return false;
  const std::optional<Size> largest = LargestOf(index, stage);
  return largest && largest->IsAtMost(Size::Of(extent) - 1);
}

// Whether it is min(x, extent - 1) for an x that is not negative, or is plainly inside.
bool IsClamped(const Expr& index, const Expr& extent, const Simplifier& simplifier) {
  if (index.Is(kMin) && simplifier.CanProve(Equal(extent - 1, index[1])))
    return simplifier.BoundsOf(index[0]).low >= 0;
  return IsInside(index, extent, simplifier);
}

// The values of an index while the axes run over a region.
class RangeFinder {
 public:
  RangeFinder(const Region& region, const LoopBuilder& loops)
      : region_(region), loops_(loops), seen_(region.size()) {}

  // Nothing if it depends on data, or is otherwise beyond analysis.
  std::optional<Range> Find(const Expr& index) {
    const LinearForm form = LinearForm::Of(index);
    Range sum{form.constant, 1};
    for (const auto& [atom, coefficient] : form.terms) {
      const std::optional<Range> term = FindAtom(atom);
      if (!term) return std::nullopt;
      sum.min = sum.min + (coefficient > 0 ? term->min : term->end() - 1) * coefficient;
      sum.extent = sum.extent + (term->extent - 1) * std::abs(coefficient);
    }
    return sum;
  }

  // Whether the index really takes the two ends of the range that was found.
  bool is_tight() const { return is_tight_ && !may_be_empty_; }
  // An empty range gives nonsense, which only clamping makes harmless.
  bool may_be_empty() const { return may_be_empty_; }

 private:
  std::optional<Range> FindAtom(const Expr& atom) {
    if (atom.Is(kAxis)) {
      const Expr& extent = region_[atom.id()].extent;
      if (seen_[atom.id()] && extent.AsInt() != 1) is_tight_ = false;
      if (loops_.BoundsOf(extent).low <= 0) may_be_empty_ = true;
      seen_[atom.id()] = true;
      return region_[atom.id()];
    }
    if (atom.Is(kSymbol)) return Range{atom, 1};
    if (!atom.Is(kMul) && (atom.kind() < kFloorDiv || atom.kind() > kMax)) return std::nullopt;
    const std::optional<Range> a = Find(atom[0]);
    const std::optional<Range> b = Find(atom[1]);
    if (a && b && a->extent.AsInt() == 1 && b->extent.AsInt() == 1)
      return Range{Binary(atom.kind(), a->min, b->min), 1};
    const bool has_divisor = atom[1].AsInt() > 0;
    if (!atom.Is(kFloorDiv)) is_tight_ = false;
    if (atom.Is(kFloorMod) && has_divisor) return Range{0, atom[1]};
    if (!a || !b || !(atom.Is(kMin) || atom.Is(kMax) || (atom.Is(kFloorDiv) && has_divisor))) {
      return std::nullopt;
    }
    // These never fall when an operand rises.
    const Expr first = Binary(atom.kind(), a->min, b->min);
    return Range{first, Binary(atom.kind(), a->end() - 1, b->end() - 1) - first + 1};
  }

  const Region& region_;
  const LoopBuilder& loops_;
  std::vector<bool> seen_;
  bool is_tight_ = true;
  bool may_be_empty_ = false;
};

}  // namespace

StageFacts::StageFacts(const Workload& workload, const Stage& stage)
    : stage(&stage),
      padding(MatchPadding(stage)),
      values(padding ? std::vector{padding->inside} : stage.values),
      step_limit(FindStepLimit(workload, stage)) {
  const Simplifier simplifier(stage);
  const auto is_always_inside = [&](const Expr& read) {
    for (size_t d = 0; d < read.operands().size(); ++d) {
      const Expr& extent = workload.tensors[read.id()].shape[d];
      if (!IsInside(read[d], extent, simplifier) &&
          !IsInsideOpenAxis(read[d], extent, stage, simplifier))
        return false;
    }
    return true;
  };
  std::vector<Expr> unconditional;
  const auto collect = [&](const auto& self, const Expr& expr, bool in_branch) -> void {
    if (expr.Is(kRead)) {
      const bool is_new = std::ranges::count(reads, expr) == 0;
      if (is_new) reads.push_back(expr);
      if (!in_branch) AddOnce(unconditional, expr);
      if (is_new && in_branch && !is_always_inside(expr)) AddOnce(guarded_reads, expr);
    }
    for (size_t i = 0; i < expr.operands().size(); ++i) {
      self(self, expr[i], in_branch || (expr.Is(kSelect) && i > 0));
    }
  };
  for (const Expr& value : values) collect(collect, value, false);
  std::erase_if(guarded_reads,
                [&](const Expr& read) { return std::ranges::count(unconditional, read) != 0; });
  for (const Expr& read : guarded_reads) {
    for (size_t d = 0; d < read.operands().size(); ++d) {
      if (IsData(read[d]) && !IsClamped(read[d], workload.tensors[read.id()].shape[d], simplifier))
        AddOnce(reads_to_clamp, read);
    }
  }
}

Expr GuardOf(const Expr& condition, bool truth) {
  if (!IsData(condition)) return truth ? condition : Not(condition);
  if (condition.Is(kNot)) return GuardOf(condition[0], !truth);
  if (!condition.Is(truth ? kAnd : kOr)) return BoolConstant(true);
  return And(GuardOf(condition[0], truth), GuardOf(condition[1], truth));
}

bool StageFacts::IsGuarded(const Expr& read) const {
  return std::ranges::count(guarded_reads, read) != 0;
}

bool StageFacts::StaysInside(const Expr& index, const Expr& extent) const {
  if (extent.Is(kInt)) return false;
  const auto [known, is_new] = stays_inside.try_emplace(std::pair(index, extent));
  if (is_new) {
    known->second = LinearForm::Of(index).constant >= 0 &&
                    IsInsideOpenAxis(index, extent, *stage, Simplifier(*stage));
  }
  return known->second;
}

Region WholeRegion(std::span<const Expr> extents) {
  Region region;
  for (const Expr& extent : extents) region.push_back({0, extent});
  return region;
}

Region Interior(const Padding& padding, Region region, const LoopBuilder& loops) {
  for (size_t axis = 0; axis < region.size(); ++axis) {
    region[axis] = loops.Intersect(region[axis], padding.low[axis], padding.high[axis]);
  }
  return region;
}

Region WithoutMaskedSteps(const StageFacts& facts, Region region, const LoopBuilder& loops) {
  if (!facts.step_limit.defined()) return region;
  std::vector<Expr> last;
  for (const Range& range : region) last.push_back(range.end() - 1);
  // A few more steps cost less than a tail for each vector.
  constexpr int64_t kWholeVectors = 16;
  const Expr limit = CeilDiv(Substitute(facts.step_limit, kAxis, last), kWholeVectors);
  Range& steps = region.back();
  steps.extent = loops.Settle(Min(Max(limit * kWholeVectors - steps.min, 0), steps.extent));
  return region;
}

Expr IsNonEmpty(const Region& region, const LoopBuilder& loops) {
  Expr condition = BoolConstant(true);
  for (const Range& range : region) {
    if (loops.BoundsOf(range.extent).low <= 0) condition = And(condition, Less(0, range.extent));
  }
  return condition;
}

Region Hull(const Region& a, const Region& b, const LoopBuilder& loops) {
  // Keeping one of the two where possible stops a chain of stages from doubling the expression.
  const auto extreme = [&](ExprKind kind, const Expr& x, const Expr& y) {
    const Bounds difference = loops.BoundsOf(loops.Simplify(kind == kMin ? x - y : y - x));
    return loops.Simplify(difference.high <= 0 ? x
                                               : (difference.low >= 0 ? y : Binary(kind, x, y)));
  };
  Region hull = a;
  for (size_t d = 0; d < a.size(); ++d) {
    if (a[d].min == b[d].min) {
      hull[d].extent = loops.Settle(Max(a[d].extent, b[d].extent));
      continue;
    }
    hull[d].min = extreme(kMin, a[d].min, b[d].min);
    hull[d].extent = loops.Settle(extreme(kMax, a[d].end(), b[d].end()) - hull[d].min);
  }
  return hull;
}

void AddRequirements(const Workload& workload, const StageFacts& facts, const Region& region,
                     const std::vector<bool>& wanted, LoopBuilder& loops,
                     std::vector<std::optional<Region>>& needed) {
  for (const Expr& read : facts.reads) {
    if (!wanted[read.id()]) continue;
    Region box = WholeRegion(workload.tensors[read.id()].shape);
    for (size_t d = 0; d < box.size(); ++d) {
      RangeFinder finder(region, loops);
      const std::optional<Range> found = finder.Find(read[d]);
      if (!found) continue;
      const Range range{loops.Simplify(found->min), loops.Settle(found->extent)};
      // Over an open size each clamp would hold those of all the later stages, several times.
      if (!finder.may_be_empty() && facts.StaysInside(read[d], box[d].extent)) {
        box[d] = range;
        loops.AssumePositive(range.extent);
      } else if (finder.is_tight() && !facts.IsGuarded(read)) {
        box[d] = range;
      } else {
        box[d] = loops.Intersect(range, 0, box[d].extent);
      }
    }
    std::optional<Region>& so_far = needed[read.id()];
    if (!so_far) {
      so_far = box;
      continue;
    }
    so_far = Hull(*so_far, box, loops);
    for (size_t d = 0; d < box.size(); ++d) {
      if (loops.IsAssumedPositive(box[d].extent)) loops.AssumePositive((*so_far)[d].extent);
    }
  }
}

}  // namespace hone::schedule
