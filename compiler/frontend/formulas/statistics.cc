#include "compiler/frontend/formulas/statistics.h"

namespace hone::frontend {

Term Widened(const Term& x) {
  return x.ok() && IsFloat(x->dtype()) && ByteWidth(x->dtype()) == 2 ? x.Cast(DType::kFloat32) : x;
}

Term InverseRootMeanSquare(const Term& x, const Ints& axes, double epsilon) {
  return ((x * x).Reduce(Op::kMean, axes, /*keeps_axes=*/true) + epsilon).Apply(Op::kRsqrt);
}

Standardized Standardize(const Term& x, const Ints& axes, double epsilon) {
  if (!x.ok()) return {x, x, x};
  const Term wide = Widened(x);
  const Term mean = wide.Reduce(Op::kMean, axes, /*keeps_axes=*/true);
  const Term centred = wide - mean;
  const Term inverse = InverseRootMeanSquare(centred, axes, epsilon);
  return {(centred * inverse).Cast(x->dtype()), mean, inverse};
}

}  // namespace hone::frontend
