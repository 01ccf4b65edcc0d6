#include "compiler/frontend/formulas/statistics.h"

#include <algorithm>

#include "compiler/frontend/formulas/axes.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

// The image keeps its axes, so that it can stay channels-last between two convolutions. Only
// numbers for each channel are grouped.
Term NormalizeImage(const Term& image, const Sizes& grouped, const Affine& affine, double epsilon) {
  const Term x = Widened(image);
  const Ints pixels = AxesFrom(2, x->rank());
  Sizes channels(x->rank(), 1);
  std::copy_n(x->sizes().begin(), 2, channels.begin());
  const auto spread = [&](const Term& by_group) {
    return by_group.BroadcastTo(grouped).Reshape(channels);
  };
  const auto mean = [&](const Term& values) {
    const Term of_channels = values.Reduce(Op::kMean, pixels, /*keeps_axes=*/true);
    return grouped[2] == 1 ? of_channels
                           : spread(of_channels.Reshape(grouped).Reduce(Op::kMean, {2}, true));
  };
  const auto parameter = [&](const Term& vector) {
    const Term given = vector.Cast(x->dtype());
    return affine.is_by_group ? spread(given.AlongAxis(1, 3)) : given.AlongAxis(1, x->rank());
  };
  const Term centre = mean(x);
  const Term centred = x - centre;
  const Term scale =
      (mean(centred * centred) + epsilon).Apply(Op::kRsqrt) * parameter(affine.scale);
  // Written so, it is not the same call as above, and so neither stores the centred image.
  return ((x + -centre) * scale + parameter(affine.shift)).Cast(image->dtype());
}

}  // namespace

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

ChannelStatistics StandardizeChannels(const Term& x, double epsilon) {
  if (!x.ok()) return {x, x, x};
  Ints axes = AxesFrom(2, x->rank());
  axes.insert(axes.begin(), 0);
  const Term mean = x.Reduce(Op::kMean, axes);
  if (!mean.ok() || x->rank() < 2) {
    const Term failure(x.writer(), InvalidError("its input must be numbers, of rank 2 or more"));
    return {failure, failure, failure};
  }
  const Term centred = x - mean.AlongAxis(1, x->rank());
  const Term variance = (centred * centred).Reduce(Op::kMean, axes);
  return {centred * (variance + epsilon).Apply(Op::kRsqrt).AlongAxis(1, x->rank()), mean, variance};
}

Term GroupNormalized(const Term& x, const std::optional<Size>& groups, const Affine& affine,
                     double epsilon) {
  if (!x.ok()) return x;
  if (x->rank() < 2) return {x.writer(), InvalidError("its input must have rank 2 or more")};
  const Sizes& shape = x->sizes();
  const Size count = groups.value_or(shape[1]);
  const Size each = groups ? FloorDiv(shape[1], count) : 1;
  if (Differ(each * count, shape[1]))
    return {x.writer(), InvalidError(shape[1], " channels do not make ", count, " groups")};
  if (x->rank() > 3) return NormalizeImage(x, {shape[0], count, each}, affine, epsilon);
  const Sizes grouped = {shape[0], count, each * shape.Product(2, x->rank())};
  const Sizes& scaled = affine.is_by_group ? grouped : shape;
  const Term standard = Standardize(x.Reshape(grouped), {2}, epsilon).result;
  const int64_t rank = std::ssize(scaled);
  return (standard.Reshape(scaled) * affine.scale.AlongAxis(1, rank) +
          affine.shift.AlongAxis(1, rank))
      .Reshape(shape);
}

// A pool over the channels takes the mean of the squares.
Term LocallyNormalized(const Term& x, int64_t size, double alpha, double beta, double bias) {
  if (!x.ok()) return x;
  const Sizes& shape = x->sizes();
  const Term means = (x * x)
                         .Reshape({shape[0], 1, shape[1], shape.Product(2, x->rank())})
                         .Apply(Op::kAvgPool2d, {{"pool_size", Ints{size, 1}},
                                                 {"padding", Ints{(size - 1) / 2, 0, size / 2, 0}},
                                                 {"count_include_pad", true}});
  return x / (means.Reshape(shape) * alpha + bias).With(Op::kPower, beta);
}

// Shifts by the maximum against overflow, unless that is infinite and would give NaN.
Term LogOfSummedExp(const Term& x, const Ints& axes, bool keeps_axes) {
  const Term largest = x.Reduce(Op::kMax, axes, /*keeps_axes=*/true);
  const Term shift = largest.Apply(Op::kIsInf).Choose(0.0, largest);
  const Term sum = (x - shift).Apply(Op::kExp).Reduce(Op::kSum, axes, keeps_axes);
  return sum.ok() ? sum.Apply(Op::kLog) + shift.Reshape(sum->sizes()) : sum;
}

}  // namespace hone::frontend
