#include "compiler/tensor/size.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "absl/log/check.h"
#include "compiler/tensor/integer_math.h"
#include "compiler/tensor/polynomial.h"
#include "compiler/tensor/simplify.h"

namespace hone {
namespace {

using enum ExprKind;

// A broadcast is written select(a == 1, b, a), where b may be another.
bool IsBroadcast(const Expr& e) {
  return e.Is(kSelect) && e[0].Is(kEqual) && e[0][1].AsInt() == 1 && e[0][0] == e[2];
}

void CollectBroadcast(const Expr& e, std::vector<Expr>& members) {
  if (!IsBroadcast(e)) return members.push_back(e);
  CollectBroadcast(e[1], members);
  CollectBroadcast(e[2], members);
}

std::optional<Size> ApplyToIntegers(ExprKind kind, const Size& a, const Size& b) {
  const auto truncated = [&] {
    const Size magnitude = FloorDiv(Max(a, -a), Max(b, -b));
    return (-(a * b)).IfPositive(-magnitude, magnitude);
  };
  switch (kind) {
    case kAdd:
      return a + b;
    case kSub:
      return a - b;
    case kMul:
      return a * b;
    case kDiv:
      return truncated();
    case kRem:
      return b.IfZero(0, a - truncated() * b);
    case kFloorDiv:
      return FloorDiv(a, b);
    case kFloorMod:
      return b.IfZero(0, FloorMod(a, b));
    case kMin:
      return Min(a, b);
    case kMax:
      return Max(a, b);
    case kLess:
      return (b - a).IfPositive(1, 0);
    case kLessEqual:
      return (a - b).IfPositive(0, 1);
    case kEqual:
      return (a - b).IfZero(1, 0);
    case kNotEqual:
      return (a - b).IfZero(0, 1);
    default:
      return std::nullopt;
  }
}

std::optional<Size> ApplyToBooleans(ExprKind kind, const Size& a, const Size& b) {
  if (kind == kAnd || kind == kOr) return kind == kAnd ? Min(a, b) : Max(a, b);
  return ApplyToIntegers(kind == kXor ? kNotEqual : kind, a, b);
}

std::optional<Size> ApplyToOne(const Expr& expr, const Size& a) {
  if (expr.Is(kCast)) return expr.type() == DType::kBool ? a.IfZero(0, 1) : a;
  if (expr.Is(kNot)) return (expr.type() == DType::kBool ? 1 : -1) - a;
  if (expr.Is(kAbs)) return Max(a, -a);
  return expr.Is(kNeg) ? std::optional(-a) : std::nullopt;
}

}  // namespace

Size Size::OfFormula(Expr formula) {
  if (formula.Is(kInt)) return formula.int_value();
  Size size;
  size.formula_ = std::move(formula);
  return size;
}

Size Size::Of(const Expr& expr) {
  if (expr.Is(kInt)) return expr.int_value();
  const std::optional<Size> size = TryOf(expr, [](const Expr&) { return std::nullopt; });
  CHECK(size.has_value()) << ToString(expr) << " is no size";
  return size.value_or(0);
}

std::optional<Size> Size::TryOf(const Expr& expr, Lookup known) {
  if (IsFloat(expr.type())) return std::nullopt;
  if (std::optional<Size> value = known(expr)) return value;
  if (expr.Is(kInt) || expr.Is(kSymbol)) return OfFormula(expr);
  if (expr.operands().empty() || expr.Is(kRead)) return std::nullopt;
  Sizes operands;
  for (const Expr& operand : std::span(expr.operands()).subspan(IsBroadcast(expr) ? 1 : 0)) {
    const std::optional<Size> value = TryOf(operand, known);
    if (!value) return std::nullopt;
    // What a choice does not take need have no value.
    if (expr.Is(kSelect) && !IsBroadcast(expr) && operands.empty() && value->IsFixed())
      return TryOf(expr[*value == 0 ? 2 : 1], known);
    operands.push_back(*value);
  }
  if (IsBroadcast(expr)) return Broadcast(operands[0], operands[1]);
  if (expr.Is(kSelect)) {
    // The condition is itself a choice between 0 and 1.
    const Expr truth = operands[0];
    if (!truth.Is(kSelect) || !truth[1].Is(kInt) || !truth[2].Is(kInt))
      return operands[0].IfZero(operands[2], operands[1]);
    const Size& then = operands[truth[1].AsInt() == 0 ? 2 : 1];
    const Size& otherwise = operands[truth[2].AsInt() == 0 ? 2 : 1];
    return truth[0].Is(kLess) ? OfFormula(truth[0][1]).IfPositive(then, otherwise)
                              : OfFormula(truth[0][0]).IfZero(then, otherwise);
  }
  if (operands.size() == 1) return ApplyToOne(expr, operands[0]);
  return (expr[0].type() == DType::kBool ? ApplyToBooleans : ApplyToIntegers)(
      expr.kind(), operands[0], operands[1]);
}

int64_t Size::value() const {
  CHECK(IsFixed()) << ToString(formula_) << " is not a fixed size";
  return value_;
}

Size Size::Substituted(std::span<const Size> values) const {
  if (IsFixed()) return *this;
  const auto lookup = [&](const Expr& e) {
    return e.Is(kSymbol) ? std::optional(values[e.id()]) : std::nullopt;
  };
  return TryOf(formula_, lookup).value_or(*this);
}

// Intervals forget that min(a, b) is one of a and b, so this also tries each in its place.
bool Size::IsNeverNegative(const Size& size, int cases_left) {
  if (Simplifier().BoundsOf(size).low >= 0) return true;
  if (cases_left == 0) return false;
  const Polynomial polynomial(size);
  for (const auto& [monomial, coefficient] : polynomial.terms()) {
    if (monomial.size() != 1 || (!monomial[0].Is(kMin) && !monomial[0].Is(kMax))) continue;
    const Expr& atom = monomial[0];
    // Normalising the operands again would compare their own, at a cost that doubles with each
    // level.
    const auto holds = [&, factor = coefficient](const Expr& operand) {
      return IsNeverNegative(size + (OfFormula(operand) - OfFormula(atom)) * factor,
                             cases_left - 1);
    };
    return atom.Is(kMax) == (coefficient > 0) ? std::ranges::any_of(atom.operands(), holds)
                                              : std::ranges::all_of(atom.operands(), holds);
  }
  return false;
}

bool Size::IsAtLeast(const Size& other) const {
  if (IsFixed() && other.IsFixed()) return value_ >= other.value_;
  return IsNeverNegative(*this - other, /*cases_left=*/4);
}

Size Size::Add(const Size& a, const Size& b) {
  if (a.IsFixed() && b.IsFixed()) return SaturateSize(static_cast<__int128>(a.value_) + b.value_);
  Polynomial sum(a);
  sum.AddProduct(Polynomial(b), {}, 1);
  return sum.ToSize();
}

Size Size::Multiply(const Size& a, const Size& b) {
  if (a.IsFixed() && b.IsFixed()) return SaturateSize(static_cast<__int128>(a.value_) * b.value_);
  const Polynomial left(a);
  const Polynomial right(b);
  Polynomial product;
  for (const auto& [monomial, coefficient] : right.terms())
    product.AddProduct(left, monomial, coefficient);
  return product.ToSize();
}

std::optional<Size> Size::DividedExactly(const Size& divisor) const {
  if (IsFixed() && divisor.IsFixed()) {
    const Size quotient = Divide(*this, divisor);
    return divisor != 0 && quotient * divisor == *this ? std::optional(quotient) : std::nullopt;
  }
  const std::optional<Polynomial> quotient = Polynomial(*this).DividedExactly(Polynomial(divisor));
  return quotient ? std::optional(quotient->ToSize()) : std::nullopt;
}

Size Size::Divide(const Size& a, const Size& b) {
  if (a == 0 || b == 0) return 0;
  if (!b.IsFixed()) {
    const Size plain = OfFormula(Binary(kFloorDiv, a, b));
    const std::optional<Size> exact = b.IsAtLeast(1) ? a.DividedExactly(b) : std::nullopt;
    return exact.value_or(plain);
  }
  if (b.value_ < 0) return Divide(-a, -b);
  if (a.IsFixed()) return FloorDivInt(a.value_, b.value_);

  // Multiples of the divisor pass through.
  const Polynomial dividend(a);
  Polynomial whole;
  Polynomial rest;
  int64_t common = b.value_;
  for (const auto& [monomial, coefficient] : dividend.terms()) {
    const bool passes = monomial.empty() || coefficient % b.value_ == 0;
    if (passes) whole.Add(monomial, FloorDivInt(coefficient, b.value_));
    rest.Add(monomial, passes ? FloorModInt(coefficient, b.value_) : coefficient);
    if (!passes) common = std::gcd(common, coefficient);
  }
  if (common == b.value_) return whole.ToSize();
  if (common > 1) return whole.ToSize() + Divide(Divide(rest.ToSize(), common), b.value_ / common);
  // (x / c + y) / b = (x + c y) / (c b), which keeps a chain of strided layers short.
  for (const auto& [monomial, coefficient] : rest.terms()) {
    if (coefficient != 1 || monomial.size() != 1 || !monomial[0].Is(kFloorDiv)) continue;
    const Expr& inner = monomial[0];
    if (!inner[1].Is(kInt) || (b * OfFormula(inner[1])).IsAtLeast(int64_t{1} << 32U)) continue;
    const Size c = OfFormula(inner[1]);
    return whole.ToSize() +
           Divide(OfFormula(inner[0]) + c * (rest.ToSize() - OfFormula(inner)), c * b);
  }
  return whole.ToSize() + OfFormula(Binary(kFloorDiv, rest.ToSize(), b));
}

Size Size::Extreme(ExprKind kind, const Size& a, const Size& b) {
  if (a.IsAtLeast(b)) return kind == kMax ? a : b;
  if (b.IsAtLeast(a)) return kind == kMax ? b : a;
  return OfFormula(ComesBefore(a, b) ? Binary(kind, a, b) : Binary(kind, b, a));
}

Size Size::IfPositive(const Size& then, const Size& otherwise) const {
  if (then == otherwise || IsAtLeast(1)) return then;
  if (IsAtMost(0)) return otherwise;
  return OfFormula(Select(Less(0, *this), then, otherwise));
}

Size Size::IfZero(const Size& then, const Size& otherwise) const {
  if (*this == 0) return then;
  if (IsAtLeast(1) || IsAtMost(-1)) return otherwise;
  if ((then - otherwise).DividedExactly(*this)) return otherwise;
  return OfFormula(Select(Equal(*this, 0), then, otherwise));
}

Size Size::Broadcast(const Size& a, const Size& b) {
  if (a == 1 || b == 1) return a == 1 ? b : a;
  if (a.IsFixed() || b.IsFixed()) return a.IsFixed() ? a : b;
  // As where a table of positions is cut to a length: min(n, c) is 1 only if n is.
  const auto is_capped = [](const Expr& capped, const Size& size) {
    return capped.Is(kMin) && std::ranges::count(capped.operands(), Expr(size)) == 1 &&
           std::ranges::any_of(capped.operands(), [](const Expr& cap) { return cap.AsInt() > 1; });
  };
  if (is_capped(a, b) || is_capped(b, a)) return is_capped(a, b) ? b : a;
  std::vector<Expr> members;
  CollectBroadcast(a, members);
  CollectBroadcast(b, members);
  std::ranges::sort(members, ComesBefore);
  members.erase(std::ranges::unique(members).begin(), members.end());
  Expr result;
  for (const Expr& member : members)
    result = result.defined() ? Select(Equal(member, 1), result, member) : member;
  return OfFormula(result);
}

Size::Parts Size::Split() const {
  const Polynomial polynomial(*this);
  Parts parts{.factor = 0, .rest = 0, .constant = 0};
  for (const auto& [monomial, coefficient] : polynomial.terms()) {
    if (monomial.empty()) parts.constant = coefficient;
    if (!monomial.empty()) parts.factor = std::gcd(parts.factor, coefficient);
  }
  parts.rest = Divide(*this - parts.constant, parts.factor);
  return parts;
}

std::optional<Size::Solution> Size::Solve() const {
  const Polynomial equation = Polynomial(*this).Primitive();
  std::optional<Solution> best;
  for (const auto& [monomial, coefficient] : equation.terms()) {
    if (monomial.size() != 1 || std::abs(coefficient) != 1) continue;
    const Expr& atom = monomial[0];
    const Size value = OfFormula(atom) - equation.ToSize() * coefficient;
    // The terms are in order, so the most intricate atom wins.
    if (!Contains(value, atom) && value.IsAtLeast(0)) best = {atom, value};
  }
  return best;
}

bool Sizes::IsFixed() const { return std::ranges::all_of(*this, &Size::IsFixed); }

Shape Sizes::values() const {
  Shape shape;
  for (const Size& size : *this) shape.push_back(size.value());
  return shape;
}

Size Sizes::Product(int64_t first, int64_t end) const {
  Size product = 1;
  for (int64_t axis = first; axis < end; ++axis) product *= (*this)[axis];
  return product;
}

std::vector<Expr> ToExtents(const Sizes& sizes) { return {sizes.begin(), sizes.end()}; }

Sizes ToSizes(std::span<const Expr> extents) {
  Sizes sizes;
  for (const Expr& extent : extents) sizes.push_back(Size::Of(extent));
  return sizes;
}

}  // namespace hone
