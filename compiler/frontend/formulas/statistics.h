// What normalising layers compute from their input.
#pragma once

#include <optional>

#include "compiler/frontend/formulas/term.h"

namespace hone::frontend {

// Statistics of 16-bit floats are taken in float32.
Term Widened(const Term& x);

// It keeps the axes, with a size of 1.
Term InverseRootMeanSquare(const Term& x, const Ints& axes, double epsilon);

struct Standardized {
  Term result;  // In the input's type. The others are widened, and keep the axes.
  Term mean;
  Term inverse_deviation;
};
Standardized Standardize(const Term& x, const Ints& axes, double epsilon);

// The same over all axes but the second, as a batch normalisation in training does.
struct ChannelStatistics {
  Term standard;
  Term mean;  // These two are vectors.
  Term variance;
};
ChannelStatistics StandardizeChannels(const Term& x, double epsilon);

// Vectors with an element for each channel, or else for each group.
struct Affine {
  Term scale;
  Term shift;
  bool is_by_group = false;
};
// `x` is [batch, channels, rest...]. Without `groups`, each channel is one.
Term GroupNormalized(const Term& x, const std::optional<Size>& groups, const Affine& affine,
                     double epsilon);

// x / (bias + alpha * the mean square of `size` neighbouring channels) ^ beta. The rank is 2 or
// more.
Term LocallyNormalized(const Term& x, int64_t size, double alpha, double beta, double bias);

Term LogOfSummedExp(const Term& x, const Ints& axes, bool keeps_axes);

}  // namespace hone::frontend
