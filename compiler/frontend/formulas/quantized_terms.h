// Quantising and dequantising in formulas. Scales and zeros may have any type, and broadcast.
#pragma once

#include "compiler/frontend/formulas/term.h"

namespace hone::frontend {

inline Term Quantize(const Term& x, const Term& scale, const Term& zero, DType type) {
  const auto real = [](const Term& term) -> ValueOr { return term.Cast(DType::kFloat32); };
  return {x.writer(), x.writer().Call(Op::kQuantize, {real(x), real(scale), real(zero)},
                                      {{"out_dtype", type}})};
}

inline Term Dequantize(const Term& integers, const Term& scale, const Term& zero) {
  const auto real = [](const Term& term) -> ValueOr { return term.Cast(DType::kFloat32); };
  return {integers.writer(),
          integers.writer().Call(Op::kDequantize, {ValueOr(integers), real(scale), real(zero)})};
}

}  // namespace hone::frontend
