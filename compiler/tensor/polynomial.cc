#include "compiler/tensor/polynomial.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <ranges>
#include <tuple>
#include <utility>

namespace hone {
namespace {

using enum ExprKind;

void Factor(const Expr& term, Polynomial::Monomial& atoms, int64_t& coefficient) {
  if (term.Is(kMul)) {
    for (const Expr& operand : term.operands()) Factor(operand, atoms, coefficient);
  } else if (term.Is(kInt)) {
    coefficient = term.int_value();
  } else {
    atoms.push_back(term);
  }
}

}  // namespace

int64_t SaturateSize(__int128 value) {
  constexpr __int128 kLimit = __int128{1} << 61U;
  return static_cast<int64_t>(std::clamp(value, -kLimit, kLimit));
}

bool ComesBefore(const Expr& a, const Expr& b) {
  const auto key = [](const Expr& e) { return std::tuple(e.size(), e.id(), e.hash()); };
  return key(a) < key(b);
}

bool Polynomial::Order::operator()(const Monomial& a, const Monomial& b) const {
  if (a.size() != b.size()) return a.size() > b.size();
  return std::ranges::lexicographical_compare(a, b, ComesBefore);
}

Polynomial::Polynomial(const Size& size) { AddFormula(size); }

void Polynomial::AddFormula(const Expr& formula) {
  if (formula.Is(kAdd)) {
    for (const Expr& operand : formula.operands()) AddFormula(operand);
    return;
  }
  Monomial atoms;
  int64_t coefficient = 1;
  Factor(formula, atoms, coefficient);
  Add(atoms, coefficient);
}

Size Polynomial::ToSize() const {
  Expr sum = 0;
  for (const auto& [monomial, coefficient] : terms_) {
    Expr term = 1;
    for (const Expr& atom : monomial) term = term * atom;
    sum = sum + term * coefficient;
  }
  return Size::OfFormula(std::move(sum));
}

void Polynomial::Add(const Monomial& monomial, int64_t coefficient) {
  int64_t& sum = terms_[monomial];
  sum = SaturateSize(static_cast<__int128>(sum) + coefficient);
  if (sum == 0) terms_.erase(monomial);
}

void Polynomial::AddProduct(const Polynomial& other, const Monomial& monomial,
                            int64_t coefficient) {
  for (const auto& [theirs, factor] : other.terms_) {
    Monomial product;
    std::ranges::merge(theirs, monomial, std::back_inserter(product), ComesBefore);
    Add(product, SaturateSize(static_cast<__int128>(factor) * coefficient));
  }
}

std::optional<Polynomial> Polynomial::DividedExactly(const Polynomial& divisor) const {
  constexpr int kMostSteps = 256;
  if (divisor.terms_.empty()) return std::nullopt;
  const auto& [lead, lead_coefficient] = *divisor.terms_.begin();
  Polynomial quotient;
  Polynomial rest = *this;
  for (int step = 0; !rest.terms_.empty(); ++step) {
    const auto [monomial, coefficient] = *rest.terms_.begin();
    if (step == kMostSteps || coefficient % lead_coefficient != 0 ||
        !std::ranges::includes(monomial, lead, ComesBefore)) {
      return std::nullopt;
    }
    Monomial part;
    std::ranges::set_difference(monomial, lead, std::back_inserter(part), ComesBefore);
    quotient.Add(part, coefficient / lead_coefficient);
    rest.AddProduct(divisor, part, -(coefficient / lead_coefficient));
  }
  return quotient;
}

Polynomial Polynomial::Primitive() const {
  if (terms_.empty()) return *this;
  Monomial common = terms_.begin()->first;
  int64_t factor = 0;
  for (const auto& [monomial, coefficient] : terms_) {
    Monomial shared;
    std::ranges::set_intersection(common, monomial, std::back_inserter(shared), ComesBefore);
    common = std::move(shared);
    factor = std::gcd(factor, coefficient);
  }
  Polynomial divisor;
  divisor.Add(common, factor);
  return DividedExactly(divisor).value_or(*this);
}

}  // namespace hone
