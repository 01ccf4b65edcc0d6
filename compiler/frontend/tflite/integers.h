// The integer arithmetic of LiteRT's reference kernels.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "compiler/frontend/formulas/term.h"
#include "compiler/frontend/tflite/model.h"

namespace hone::frontend::tflite {

Term ToReals(const Term& integers, const Scaling& scaling);
// Halves go away from zero. A tensor that is not quantised only gets its type.
Term FromReals(const Term& reals, const TensorInfo& tensor);

// The element of `x`'s type that stands for 0 in this tensor.
Term ZeroOf(const Term& x, const TensorInfo& tensor);

// Whether it holds quantised bytes with one scale.
bool IsPlainBytes(const TensorInfo& tensor);
// The int32 steps from the zero point.
Term Steps(const Term& integers, const Scaling& scaling);

// fraction * 2^(exponent - 31).
struct Multiplier {
  explicit Multiplier(double real);

  // As Rescaled does.
  int64_t Times(int64_t steps) const;

  int64_t fraction = 0;
  int exponent = 0;
};

// Rounds twice, as gemmlowp does: the product's high half, with a half going up, and then the
// shift, with a half going away from zero. Several multipliers lie along the last axis.
Term Rescaled(const Term& steps, const std::vector<Multiplier>& multipliers);

// The same, and then adds the tensor's zero point, and clamps to its type and a fused activation.
Term Requantized(const Term& steps, const std::vector<Multiplier>& multipliers,
                 const TensorInfo& tensor, int activation = 0);
// The same with one rounding, in which a half goes away from zero.
Term RequantizedExactly(const Term& steps, const std::vector<Multiplier>& multipliers,
                        const TensorInfo& tensor, int activation);
// What its type and a fused activation leave of a tensor's integers.
std::pair<int64_t, int64_t> IntegerBounds(const TensorInfo& tensor, int activation);
// Only the clamping.
Term Clamped(const Term& integers, const TensorInfo& tensor, int activation);

// Bytes of one scaling as those of another.
Term Rescaled(const Term& bytes, const TensorInfo& from, const TensorInfo& to, int activation = 0);

}  // namespace hone::frontend::tflite
