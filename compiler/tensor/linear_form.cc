#include "compiler/tensor/linear_form.h"

#include <algorithm>
#include <cstdlib>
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

}  // namespace

LinearForm LinearForm::Of(const Expr& index) { return Of(index, OfAtom); }

LinearForm LinearForm::Of(const Expr& index, absl::FunctionRef<LinearForm(const Expr&)> of_atom) {
  LinearForm form;
  switch (index.kind()) {
    case kInt:
      if (index.int_value() < -kLargest || index.int_value() > kLargest) return OfAtom(index);
      form.constant = index.int_value();
      return form;
    case kAdd:
    case kSub:
      form = Of(index[0], of_atom);
      form.Add(Of(index[1], of_atom), index.Is(kAdd) ? 1 : -1);
      return form;
    case kNeg:
      form.Add(Of(index[0], of_atom), -1);
      return form;
    case kMul: {
      LinearForm a = Of(index[0], of_atom);
      LinearForm b = Of(index[1], of_atom);
      if (a.terms.empty()) std::swap(a, b);
      if (!b.terms.empty() || !CanScale(a, b.constant)) {
        return OfAtom(Expr::Make(kMul, kIndexType, 1, 0, {a.ToExpr(), b.ToExpr()}));
      }
      form.Add(a, b.constant);
      return form;
    }
    default:
      return of_atom(index);
  }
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

}  // namespace hone
