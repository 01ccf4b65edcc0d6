#include "compiler/tensor/linear_form.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <tuple>

namespace hone {
namespace {

using enum ExprKind;

// Leaves by number put outer loops first, so that partial sums are invariant in inner ones.
auto SortKey(const Expr& atom) {
  const bool is_leaf = atom.operands().empty();
  return std::tuple(is_leaf, atom.kind(), is_leaf ? atom.int_value() : 0, atom.hash());
}

bool CanScale(const LinearForm& form, int64_t factor) {
  const int64_t limit = LinearForm::kLargest / std::max<int64_t>(std::abs(factor), 1);
  return std::abs(form.constant) <= limit && std::ranges::all_of(form.terms, [&](const auto& term) {
           return std::abs(term.coefficient) <= limit;
         });
}

Expr OpaqueProduct(const LinearForm& a, const LinearForm& b) {
  return Expr::Make(kMul, kIndexType, 1, 0, {a.ToExpr(), b.ToExpr()});
}

void AddScaled(const LinearForm& form, int64_t factor, LinearForm& sum) {
  if (factor == 1 || CanScale(form, factor)) {
    sum.Add(form, factor);
  } else {
    sum.Add(OpaqueProduct(form, {factor, {}}), 1);
  }
}

// Adds factor * index to `sum`.
template <typename AddAtom>
void Accumulate(const Expr& index, int64_t factor, const AddAtom& add_atom, LinearForm& sum) {
  const auto is_small = [&](const Expr& constant) {
    const __int128 product = static_cast<__int128>(constant.int_value()) * factor;
    return constant.Is(kInt) && product >= -LinearForm::kLargest && product <= LinearForm::kLargest;
  };
  if (is_small(index)) {
    sum.constant += index.int_value() * factor;
  } else if (index.Is(kAdd) || index.Is(kSub)) {
    Accumulate(index[0], factor, add_atom, sum);
    Accumulate(index[1], index.Is(kAdd) ? factor : -factor, add_atom, sum);
  } else if (index.Is(kNeg)) {
    Accumulate(index[0], -factor, add_atom, sum);
  } else if (!index.Is(kMul)) {
    add_atom(index, factor, sum);
  } else if (is_small(index[1])) {
    Accumulate(index[0], factor * index[1].int_value(), add_atom, sum);
  } else {
    LinearForm a;
    LinearForm b;
    Accumulate(index[0], 1, add_atom, a);
    Accumulate(index[1], 1, add_atom, b);
    if (a.terms.empty()) std::swap(a, b);
    LinearForm product;
    if (b.terms.empty()) {
      AddScaled(a, b.constant, product);
    } else {
      product.Add(OpaqueProduct(a, b), 1);
    }
    AddScaled(product, factor, sum);
  }
}

}  // namespace

LinearForm LinearForm::Of(const Expr& index) {
  LinearForm form;
  Accumulate(
      index, 1, [](const Expr& atom, int64_t factor, LinearForm& sum) { sum.Add(atom, factor); },
      form);
  return form;
}

LinearForm LinearForm::Of(const Expr& index, absl::FunctionRef<LinearForm(const Expr&)> of_atom) {
  LinearForm form;
  Accumulate(
      index, 1,
      [&](const Expr& atom, int64_t factor, LinearForm& sum) {
        AddScaled(of_atom(atom), factor, sum);
      },
      form);
  return form;
}

void LinearForm::Add(const Expr& atom, int64_t coefficient) {
  if (coefficient == 0) return;
  const auto key = SortKey(atom);
  auto* place = std::ranges::find_if(terms, [&](const Term& t) { return SortKey(t.atom) >= key; });
  if (place == terms.end() || place->atom != atom) {
    terms.insert(place, {atom, coefficient});
    return;
  }
  place->coefficient += coefficient;
  if (place->coefficient == 0) terms.erase(place);
}

void LinearForm::Add(const LinearForm& other, int64_t factor) {
  constant += other.constant * factor;
  for (const Term& term : other.terms) Add(term.atom, term.coefficient * factor);
}

int64_t LinearForm::CoefficientOf(const Expr& atom) const {
  const auto* term = std::ranges::find(terms, atom, &Term::atom);
  return term == terms.end() ? 0 : term->coefficient;
}

Expr LinearForm::ToExpr() const {
  Expr sum;
  for (const auto& [atom, coefficient] : terms) {
    const Expr term = coefficient == 1 ? atom : atom * coefficient;
    sum = sum.defined() ? sum + term : term;
  }
  if (!sum.defined()) return constant;
  return constant == 0 ? sum : sum + constant;
}

std::optional<int64_t> StrideAlong(const Expr& index, const Expr& leaf) {
  int64_t stride = 0;
  for (const auto& [atom, coefficient] : LinearForm::Of(index).terms) {
    if (atom == leaf) {
      stride = coefficient;
    } else if (Contains(atom, leaf)) {
      return std::nullopt;
    }
  }
  return stride;
}

bool IsMultipleOf(const Expr& index, int64_t factor) {
  const auto is_multiple = [&](const Expr& part) { return IsMultipleOf(part, factor); };
  if (factor == 1 || index.Is(ExprKind::kInt))
    return factor == 1 || index.int_value() % factor == 0;
  if (index.Is(ExprKind::kMul)) {
    if (index[1].Is(ExprKind::kInt))
      return IsMultipleOf(index[0], factor / std::gcd(factor, index[1].int_value()));
    return std::ranges::any_of(index.operands(), is_multiple);
  }
  const bool keeps = index.Is(ExprKind::kAdd) || index.Is(ExprKind::kSub) ||
                     index.Is(ExprKind::kMin) || index.Is(ExprKind::kMax);
  return keeps && std::ranges::all_of(index.operands(), is_multiple);
}

}  // namespace hone
