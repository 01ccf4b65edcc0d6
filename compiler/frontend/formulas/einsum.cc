#include "compiler/frontend/formulas/einsum.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum Op;

// One letter for each axis. Those of an ellipsis get the bytes 1, 2, ... from its last.
struct Factor {
  TypedValue value;
  std::string labels;

  Sizes SizesOf(std::string_view some) const {
    Sizes sizes;
    for (const char label : some) sizes.push_back(value.sizes()[labels.find(label)]);
    return sizes;
  }
};

std::string EllipsisLabels(int64_t count) {
  std::string labels;
  while (count > 0) labels.push_back(static_cast<char>(count--));
  return labels;
}

// Those of `labels` that are among `others`, or that are not.
std::string Filtered(std::string labels, std::string_view others, bool are_among) {
  std::erase_if(labels, [&](char label) { return absl::StrContains(others, label) != are_among; });
  return labels;
}

Term Arranged(FormulaWriter& writer, const Factor& factor, std::string_view labels) {
  Ints order;
  for (const char label : labels) order.push_back(static_cast<int64_t>(factor.labels.find(label)));
  return writer.Of(factor.value).Transpose(order);
}

// Takes the diagonal of the axes that share a label, and sums over the labels that are not
// `needed`.
absl::StatusOr<Factor> Simplify(FormulaWriter& writer, Factor factor, std::string_view needed) {
  for (auto axis = std::ssize(factor.labels) - 1; axis >= 0; --axis) {
    const auto first = static_cast<int64_t>(factor.labels.find(factor.labels[axis]));
    const Term x = writer.Of(factor.value);
    if (first < axis) {
      Sizes shape = x->sizes();
      const Size length = shape[first];
      if (Differ(length, shape[axis]))
        return InvalidError("axes that share a label differ in size");
      shape[first] *= length;
      shape.erase(shape.begin() + axis);
      HONE_ASSIGN_OR_RETURN(
          factor.value,
          x.MoveAxis(axis, first).Reshape(shape).Take(first, Count(writer, length) * (length + 1)));
    } else if (absl::StrContains(needed, factor.labels[axis])) {
      continue;
    } else {
      HONE_ASSIGN_OR_RETURN(factor.value, x.Reduce(kSum, {axis}));
    }
    factor.labels.erase(axis, 1);
  }
  return factor;
}

// An axis of one element broadcasts, which is to say that the factor does not have it.
std::string SharedLabels(const Factor& factor, const Factor& other) {
  std::string labels = other.labels;
  std::erase_if(labels, [&](char label) {
    return absl::StrContains(factor.labels, label) &&
           (other.SizesOf({&label, 1})[0] == 1) != (factor.SizesOf({&label, 1})[0] == 1);
  });
  return labels;
}

absl::StatusOr<Factor> Contract(FormulaWriter& writer, Factor a, Factor b,
                                const std::string& needed) {
  const std::string shared = SharedLabels(a, b);
  HONE_ASSIGN_OR_RETURN(a, Simplify(writer, a, needed + shared));
  HONE_ASSIGN_OR_RETURN(b, Simplify(writer, b, needed + Filtered(a.labels, shared, true)));
  const std::string both = Filtered(a.labels, b.labels, true);
  const std::string batch = Filtered(both, needed, true);
  const std::string inner = Filtered(both, needed, false);
  const std::string rows = Filtered(a.labels, both, false);
  const std::string columns = Filtered(b.labels, both, false);
  const auto matrices = [&](const Factor& factor, const std::string& first,
                            const std::string& second) {
    Sizes shape = factor.SizesOf(batch);
    shape.insert(shape.end(), {factor.SizesOf(first).Product(), factor.SizesOf(second).Product()});
    return Arranged(writer, factor, batch + first + second).Reshape(shape);
  };
  HONE_ASSIGN_OR_RETURN(TypedValue product, matrices(a, rows, inner)
                                                .With(inner.empty() ? kMultiply : kMatmul,
                                                      matrices(b, inner, columns)));
  Sizes shape(product.sizes().begin(), product.sizes().end() - 2);
  for (const Sizes& part : {a.SizesOf(rows), b.SizesOf(columns)})
    shape.insert(shape.end(), part.begin(), part.end());
  HONE_ASSIGN_OR_RETURN(product, writer.Reshape(product, shape));
  return Factor{product, batch + rows + columns};
}

// Without "->", the result has the ellipsis and then the letters that occur once, in order.
std::string ImplicitResult(std::string_view inputs) {
  std::string letters;
  for (const char letter : inputs) {
    if (absl::ascii_isalpha(letter) && std::ranges::count(inputs, letter) == 1) letters += letter;
  }
  std::ranges::sort(letters);
  return "..." + letters;
}

}  // namespace

ValueOr EinsteinSum(FormulaWriter& writer, const std::string& equation, const Values& inputs) {
  const auto misfit = [&] {
    return InvalidError("its equation '", equation, "' does not fit its inputs");
  };
  const auto expand = [](const std::string& term, int64_t count) {
    return absl::StrReplaceAll(term, {{"...", EllipsisLabels(count)}});
  };
  const std::vector<std::string> sides =
      absl::StrSplit(absl::StrReplaceAll(equation, {{" ", ""}}), "->");
  const std::vector<std::string> terms = absl::StrSplit(sides[0], ',');
  if (sides.size() > 2 || std::ssize(terms) != std::ssize(inputs)) return misfit();
  std::vector<Factor> factors;
  std::string all;
  int64_t widest = 0;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const std::string letters = expand(terms[i], 0);
    const int64_t hidden = inputs[i].rank() - std::ssize(letters);
    factors.push_back({inputs[i], expand(terms[i], hidden)});
    if (!std::ranges::all_of(letters, absl::ascii_isalpha) ||
        std::ssize(factors[i].labels) != inputs[i].rank())
      return misfit();
    widest = std::max(widest, hidden);
    all += factors[i].labels;
  }
  const std::string result =
      expand(sides.size() == 2 ? sides[1] : ImplicitResult(sides[0]), widest);
  if (!std::ranges::all_of(result, [&](char label) {
        return absl::StrContains(all, label) && std::ranges::count(result, label) == 1;
      }))
    return misfit();
  Factor product = factors[0];
  for (size_t i = 1; i < factors.size(); ++i) {
    std::string needed = result;
    for (size_t later = i + 1; later < factors.size(); ++later) needed += factors[later].labels;
    HONE_ASSIGN_OR_RETURN(product, Contract(writer, product, factors[i], needed));
  }
  HONE_ASSIGN_OR_RETURN(product, Simplify(writer, product, result));
  return Arranged(writer, product, result);
}

Term MatrixProduct(const Term& a, const Term& b) {
  if (!a.ok() || !b.ok()) return a.ok() ? b : a;
  const Term left = a->rank() == 1 ? a.Reshape({1, a->sizes()[0]}) : a;
  Term product = left.With(kMatmul, b->rank() == 1 ? b.Reshape({b->sizes()[0], 1}) : b);
  if (!product.ok()) return product;
  Sizes shape = product->sizes();
  if (a->rank() == 1) shape.erase(shape.end() - 2);
  if (b->rank() == 1) shape.pop_back();
  return product.Reshape(shape);
}

}  // namespace hone::frontend
