#include "compiler/tensor/simplify.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/tensor/integer_math.h"

namespace hone {
namespace {

using enum ExprKind;

constexpr int64_t kNone = Bounds::kNone;

bool IsScalarIndex(const Expr& expr) { return expr.type() == kIndexType && expr.lanes() == 1; }
bool IsInfinite(int64_t bound) { return bound == kNone || bound == -kNone; }
int64_t Saturate(__int128 value) { return std::clamp<__int128>(value, -kNone, kNone); }
int64_t Product(int64_t a, int64_t b) { return Saturate(static_cast<__int128>(a) * b); }
int64_t Quotient(int64_t a, int64_t b) { return IsInfinite(a) ? a : FloorDivInt(a, b); }

Bounds operator+(Bounds a, Bounds b) {
  const auto sum = [](int64_t x, int64_t y, int64_t none) {
    return x == none || y == none ? none : Saturate(static_cast<__int128>(x) + y);
  };
  return {sum(a.low, b.low, -kNone), sum(a.high, b.high, kNone)};
}

Bounds operator*(Bounds a, Bounds b) {
  const auto [low, high] = std::minmax({Product(a.low, b.low), Product(a.low, b.high),
                                        Product(a.high, b.low), Product(a.high, b.high)});
  return {low, high};
}

LinearForm Difference(LinearForm a, const LinearForm& b) {
  a.Add(b, -1);
  return a;
}

// Writes `form` as divisor * first + second, moving whole terms only.
std::pair<LinearForm, LinearForm> SplitMultiples(const LinearForm& form, int64_t divisor) {
  LinearForm multiples{FloorDivInt(form.constant, divisor), {}};
  LinearForm rest{FloorModInt(form.constant, divisor), {}};
  for (const auto& [atom, coefficient] : form.terms) {
    if (coefficient % divisor == 0) {
      multiples.terms.push_back({atom, coefficient / divisor});
    } else {
      rest.terms.push_back({atom, coefficient});
    }
  }
  return {multiples, rest};
}

std::optional<int64_t> ConstantDivisor(const Expr& atom, ExprKind kind) {
  if (!atom.Is(kind) || !atom[1].Is(kInt)) return std::nullopt;
  const int64_t divisor = atom[1].int_value();
  return divisor > 0 && divisor <= LinearForm::kLargest ? std::optional(divisor) : std::nullopt;
}

// Both conditions, less each bound in the first that the second has tighter.
Expr BothWithoutLooserBounds(const Expr& first, const Expr& second) {
  const std::vector<Expr> others = Conjuncts(second);
  const auto is_implied = [&](const Expr& bound) {
    return bound.Is(kLess) && IsScalarIndex(bound[0]) && !bound[1].Is(kInt) &&
           std::ranges::any_of(others, [&](const Expr& other) {
             if (!other.Is(kLess) || other[0] != bound[0]) return false;
             const LinearForm slack = LinearForm::Of(bound[1] - other[1]);
             return slack.terms.empty() && slack.constant >= 0 &&
                    !Contains(bound[1], [](const Expr& e) { return e.Is(kRead) || e.Is(kLoad); });
           });
  };
  std::vector<Expr> bounds = Conjuncts(first);
  if (std::erase_if(bounds, is_implied) == 0) return And(first, second);
  return std::accumulate(bounds.begin(), bounds.end(), second, And);
}

}  // namespace

Simplifier::Simplifier(const Stage& stage) {
  for (int axis = 0; axis < stage.axis_count(); ++axis) Assume(Axis(axis), stage.extents[axis]);
}

Bounds& Simplifier::SlotOf(const Expr& leaf) {
  memo_.clear();
  std::vector<Bounds>& slots = leaf.Is(kAxis) ? axes_ : variables_;
  if (leaf.id() >= std::ssize(slots)) slots.resize(leaf.id() + 1);
  return slots[leaf.id()];
}

void Simplifier::Assume(const Expr& leaf, const Expr& extent) {
  const int64_t most = BoundsOf(extent).high;
  SlotOf(leaf) = {0, most == kNone ? kNone : std::max<int64_t>(most - 1, 0)};
}

void Simplifier::Bind(const Expr& leaf, int64_t value) { SlotOf(leaf) = {value, value}; }

Bounds Simplifier::BoundsOf(const Expr& index) const { return BoundsOf(LinearForm::Of(index)); }

Bounds Simplifier::BoundsOf(const LinearForm& form) const {
  Bounds sum{form.constant, form.constant};
  for (const auto& [atom, coefficient] : form.terms) {
    sum = sum + BoundsOfAtom(atom) * Bounds{coefficient, coefficient};
  }
  return sum;
}

Bounds Simplifier::BoundsOfAtom(const Expr& atom) const {
  switch (atom.kind()) {
    case kSymbol:
      return {IsSignedSymbol(atom) ? -kNone : 0, kNone};
    case kAxis:
    case kVariable: {
      const std::vector<Bounds>& slots = atom.Is(kAxis) ? axes_ : variables_;
      return atom.id() < std::ssize(slots) ? slots[atom.id()] : Bounds{};
    }
    case kMul:
      return BoundsOf(atom[0]) * BoundsOf(atom[1]);
    case kFloorDiv:
      if (const auto divisor = ConstantDivisor(atom, kFloorDiv)) {
        const Bounds dividend = BoundsOf(atom[0]);
        return {Quotient(dividend.low, *divisor), Quotient(dividend.high, *divisor)};
      }
      return BoundsOf(atom[0]).low >= 0 && BoundsOf(atom[1]).low >= 0
                 ? Bounds{0, BoundsOf(atom[0]).high}
                 : Bounds{};
    case kFloorMod:
      if (const auto divisor = ConstantDivisor(atom, kFloorMod)) return {0, *divisor - 1};
      return BoundsOf(atom[1]).low >= 0 ? Bounds{0, BoundsOf(atom[1]).high} : Bounds{};
    case kMin:
    case kMax: {
      const Bounds a = BoundsOf(atom[0]);
      const Bounds b = BoundsOf(atom[1]);
      return atom.Is(kMin) ? Bounds{std::min(a.low, b.low), std::min(a.high, b.high)}
                           : Bounds{std::max(a.low, b.low), std::max(a.high, b.high)};
    }
    case kSelect: {
      const Bounds a = BoundsOf(atom[1]);
      const Bounds b = BoundsOf(atom[2]);
      return {std::min(a.low, b.low), std::max(a.high, b.high)};
    }
    default:
      return {};
  }
}

LinearForm Simplifier::Linearize(const Expr& index) const {
  LinearForm form = LinearForm::Of(index, [&](const Expr& atom) { return SimplifyAtom(atom); });
  JoinQuotientsAndRemainders(form);
  return form;
}

LinearForm Simplifier::SimplifyAtom(const Expr& atom) const {
  if (atom.operands().empty()) {
    const Bounds bounds = BoundsOfAtom(atom);
    return bounds.low == bounds.high ? LinearForm{bounds.low, {}} : LinearForm::OfAtom(atom);
  }
  if (atom.Is(kMin) || atom.Is(kMax)) {
    return Choose(atom.kind(), Linearize(atom[0]), Linearize(atom[1]));
  }
  if (atom.Is(kSelect)) return LinearForm::Of(SimplifySelect(atom));
  if (atom.Is(kFloorDiv) || atom.Is(kFloorMod)) {
    const LinearForm divisor = Linearize(atom[1]);
    if (divisor.terms.empty() && divisor.constant > 0) {
      return Divide(Linearize(atom[0]), divisor.constant, atom.kind());
    }
  }
  std::vector<Expr> operands;
  for (const Expr& operand : atom.operands()) operands.push_back(Simplify(operand));
  return LinearForm::Of(atom.WithOperands(std::move(operands)));
}

// Gives the quotient or the remainder, as `kind` says.
LinearForm Simplifier::Divide(const LinearForm& dividend, int64_t divisor, ExprKind kind) const {
  const bool wants_quotient = kind == kFloorDiv;
  const auto [multiples, rest] = SplitMultiples(dividend, divisor);
  LinearForm result = wants_quotient ? multiples : LinearForm{};

  // The rest stays between two multiples of the divisor.
  const Bounds bounds = BoundsOf(rest);
  if (const int64_t quotient = Quotient(bounds.low, divisor);
      !IsInfinite(quotient) && quotient == Quotient(bounds.high, divisor)) {
    if (!wants_quotient) result = rest;
    result.constant += wants_quotient ? quotient : -quotient * divisor;
    return result;
  }

  // (g a + b) / (g c) = a / c and (g a + b) % (g c) = g (a % c) + b, when 0 <= b < g.
  for (const auto& term : rest.terms) {
    const int64_t factor = std::gcd(term.coefficient, divisor);
    if (factor == 1) continue;
    const auto [coarse, fine] = SplitMultiples(rest, factor);
    if (const Bounds b = BoundsOf(fine); b.low < 0 || b.high >= factor) continue;
    result.Add(Divide(coarse, divisor / factor, kind), wants_quotient ? 1 : factor);
    if (!wants_quotient) result.Add(fine);
    return result;
  }

  // (x / a) / c = x / (a c), and (x % (a c)) % c = x % c.
  if (rest.constant == 0 && rest.terms.size() == 1 && rest.terms[0].coefficient == 1) {
    const Expr& inner = rest.terms[0].atom;
    if (const auto first = ConstantDivisor(inner, kind)) {
      if (wants_quotient && *first <= LinearForm::kLargest / divisor) {
        result.Add(Divide(LinearForm::Of(inner[0]), *first * divisor, kind));
        return result;
      }
      if (!wants_quotient && *first % divisor == 0) {
        return Divide(LinearForm::Of(inner[0]), divisor, kind);
      }
    }
  }
  result.Add(Binary(kind, rest.ToExpr(), divisor), 1);
  return result;
}

LinearForm Simplifier::Choose(ExprKind kind, const LinearForm& a, const LinearForm& b) const {
  const Bounds difference = BoundsOf(Difference(a, b));
  if (difference.high <= 0) return kind == kMin ? a : b;
  if (difference.low >= 0) return kind == kMin ? b : a;
  return LinearForm::OfAtom(Binary(kind, a.ToExpr(), b.ToExpr()));
}

// c (x / c) + x % c = x, which is what flattening a reshaped tensor's indices gives.
void Simplifier::JoinQuotientsAndRemainders(LinearForm& form) const {
  for (size_t i = 0; i < form.terms.size(); ++i) {
    const auto [remainder, coefficient] = form.terms[i];
    const auto divisor = ConstantDivisor(remainder, kFloorMod);
    if (!divisor || form.terms.size() < 2) continue;
    const LinearForm dividend = LinearForm::Of(remainder[0]);
    const LinearForm quotient = Divide(dividend, *divisor, kFloorDiv);
    const int64_t scale = Product(coefficient, *divisor);
    if (quotient.terms.size() != 1 || quotient.terms[0].coefficient != 1 ||
        form.CoefficientOf(quotient.terms[0].atom) != scale) {
      continue;
    }
    form.Add(quotient, -scale);
    form.Add(remainder, -coefficient);
    form.Add(dividend, coefficient);
    JoinQuotientsAndRemainders(form);
    return;
  }
}

Expr Simplifier::Compare(const Expr& comparison) const {
  const LinearForm a = Linearize(comparison[0]);
  const LinearForm b = Linearize(comparison[1]);
  LinearForm difference = Difference(a, b);
  const auto [low, high] = BoundsOf(difference);
  if (comparison.Is(kLess) || comparison.Is(kLessEqual)) {
    const int64_t last_true = comparison.Is(kLess) ? -1 : 0;
    if (high <= last_true || low > last_true) return BoolConstant(high <= last_true);
  } else if (low > 0 || high < 0 || low == high) {
    return BoolConstant((low == 0) == comparison.Is(kEqual));
  }
  if (IsInfinite(low) || IsInfinite(high)) {  // Data, whose difference may overflow.
    return Binary(comparison.kind(), a.ToExpr(), b.ToExpr());
  }
  // With the constant on a side of its own, unrolled copies share the other side.
  const int64_t constant = std::exchange(difference.constant, 0);
  if (difference.terms[0].coefficient > 0) {
    return Binary(comparison.kind(), difference.ToExpr(), -constant);
  }
  return Binary(comparison.kind(), constant, Difference({}, difference).ToExpr());
}

Expr Simplifier::SimplifySelect(const Expr& select) const {
  const Expr condition = Simplify(select[0]);
  if (condition.Is(kInt)) return Simplify(select[condition.int_value() != 0 ? 1 : 2]);
  const Expr if_true = Simplify(select[1]);
  Expr if_false = Simplify(select[2]);
  if (if_true == if_false) return if_false;
  // A border round a border is one border. Reads in a condition must stay behind their guard.
  const auto is_memory = [](const Expr& e) { return e.Is(kRead) || e.Is(kLoad); };
  if (if_true.Is(kSelect) && if_true[2] == if_false && if_true[0].lanes() == condition.lanes() &&
      !Contains(if_true[0], is_memory)) {
    return Select(BothWithoutLooserBounds(condition, if_true[0]), if_true[1], if_false);
  }
  return Select(condition, if_true, if_false);
}

Expr Simplifier::Simplify(const Expr& expr) const {
  constexpr int kLong = 12;
  if (expr.size() < kLong || IsFloat(expr.type())) return SimplifyAnew(expr);
  if (const auto found = memo_.find(expr); found != memo_.end()) return found->second;
  Expr simple = SimplifyAnew(expr);
  return memo_[expr] = std::move(simple);
}

Expr Simplifier::SimplifyAnew(const Expr& expr) const {
  if (expr.Is(kInt) || expr.Is(kFloat)) return expr;
  if (IsScalarIndex(expr)) return Linearize(expr).ToExpr();
  if (expr.Is(kSelect)) return SimplifySelect(expr);
  if (expr.kind() >= kLess && expr.kind() <= kNotEqual && IsScalarIndex(expr[0])) {
    return Compare(expr);
  }
  if (expr.operands().empty()) return expr;
  std::vector<Expr> operands;
  operands.reserve(expr.operands().size());
  for (const Expr& operand : expr.operands()) operands.push_back(Simplify(operand));
  return expr.WithOperands(std::move(operands));
}

std::vector<Expr> Conjuncts(const Expr& condition) {
  if (!condition.Is(kAnd)) return {condition};
  std::vector<Expr> parts = Conjuncts(condition[0]);
  for (Expr& part : Conjuncts(condition[1])) parts.push_back(std::move(part));
  return parts;
}

}  // namespace hone
