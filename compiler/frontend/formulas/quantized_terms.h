// Quantising and dequantising in formulas. Scales and zeros may have any type, and broadcast.
#pragma once

#include "compiler/frontend/formulas/term.h"
#include "support/status.h"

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

// The nearest integer of `type` to x + zero. Halves go to even before the zero is added.
inline Term Quantized(const Term& x, const Term& zero, DType type) {
  if (!IsInteger(type) || ByteWidth(type) > 2)
    return {x.writer(), UnsupportedError("quantising to ", DTypeName(type))};
  return (x.Apply(Op::kRoundEven).Cast(DType::kFloat32) + zero.Cast(DType::kFloat32)).Cast(type);
}

struct Quantization {
  Term integers;
  Term scale;
  Term zero;
};

// To uint8, over the range of `x` and 0.
inline Quantization QuantizeByRange(const Term& x) {
  // Rows first, so that threads share the work.
  const Ints last = x.ok() && x->rank() > 1 ? Ints{x->rank() - 1} : Ints();
  const Term low = x.Reduce(Op::kMin, last).Apply(Op::kMin).With(Op::kMinimum, 0);
  const Term range = x.Reduce(Op::kMax, last).Apply(Op::kMax).With(Op::kMaximum, 0) - low;
  const Term scale = range.Equals(0).Choose(1, range / 255);
  const Term zero = Quantized(-low / scale, x.Like(0), DType::kUInt8);
  return {Quantized(x / scale, zero, DType::kUInt8), scale, zero};
}

}  // namespace hone::frontend
