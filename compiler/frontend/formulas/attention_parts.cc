#include "compiler/frontend/formulas/attention_parts.h"

#include <cmath>

#include "support/status.h"

namespace hone::frontend {
namespace {

Term WithRank(const Term& x, int64_t rank) {
  if (!x.ok() || x->rank() == rank) return x;
  return {x.writer(),
          InvalidError("it needs a tensor of rank ", rank, ", not ", ToString(x->type))};
}

// The heads of `a` that share one of `b` become more rows, so that `b` is not repeated.
Term GroupedProduct(const Term& a, const Term& b) {
  if (!a.ok() || !b.ok()) return a.ok() ? b : a;
  const Sizes& shape = a->sizes();
  const Size& groups = b->sizes()[1];
  if (groups == shape[1]) return a.With(Op::kMatmul, b);
  return a.Reshape({shape[0], groups, FloorDiv(shape[1], groups) * shape[2], shape[3]})
      .With(Op::kMatmul, b)
      .Reshape({shape[0], shape[1], shape[2], b->sizes()[3]});
}

}  // namespace

Term SplitHeads(const Term& x, int64_t heads) {
  if (const Term checked = WithRank(x, 3); !checked.ok()) return checked;
  const Sizes& shape = x->sizes();
  return x.Reshape({shape[0], shape[1], heads, FloorDiv(shape[2], heads)}).Transpose({0, 2, 1, 3});
}

Term MergeHeads(const Term& x) {
  if (!x.ok()) return x;
  const Sizes& shape = x->sizes();
  return x.Transpose({0, 2, 1, 3}).Reshape({shape[0], shape[2], shape[1] * shape[3]});
}

Term ScoresOf(const Term& queries, const Term& keys, std::optional<double> scale) {
  const Term products =
      GroupedProduct(WithRank(queries, 4), WithRank(keys, 4).Transpose({0, 1, 3, 2}));
  if (!products.ok() || scale) return products * scale.value_or(1);
  const Size& depth = queries->sizes()[3];
  return depth.IsFixed() ? products * (1 / std::sqrt(static_cast<double>(depth.value())))
                         : products * products.Like(depth).Apply(Op::kRsqrt);
}

Term WeightedValues(const Term& weights, const Term& values) {
  return GroupedProduct(WithRank(weights, 4), WithRank(values, 4));
}

Term IsVisible(NetworkWriter& writer, const Size& queries, const Size& keys,
               const Term::Operand& past) {
  return Count(writer, keys) <= Count(writer, queries).Unsqueeze(1) + past;
}

Term Rotate(const Term& x, const Term& cosines, const Term& sines, bool is_interleaved) {
  for (const Term& checked : {WithRank(x, 4), WithRank(cosines, 3)}) {
    if (!checked.ok()) return checked;
  }
  const Sizes& shape = x->sizes();
  const Size half = cosines->sizes()[2];
  const int64_t axis = is_interleaved ? 4 : 3;
  const Term pairs = x.Part(3, 0, 2 * half)
                         .Reshape({shape[0], shape[1], shape[2], is_interleaved ? half : 2,
                                   is_interleaved ? 2 : half});
  const Term real = pairs.At(axis, 0);
  const Term imaginary = pairs.At(axis, 1);
  const Term c = cosines.Unsqueeze(1);
  const Term s = sines.Unsqueeze(1);
  const Term turned = Stack({real * c - imaginary * s, real * s + imaginary * c}, axis)
                          .Reshape({shape[0], shape[1], shape[2], 2 * half});
  return 2 * half == shape[3] ? turned
                              : Concatenate({turned, x.Part(3, 2 * half, shape[3] - 2 * half)}, 3);
}

}  // namespace hone::frontend
