#include "compiler/ops/remainder.h"

#include <cstdint>
#include <limits>
#include <vector>

#include "compiler/ops/families.h"
#include "compiler/ops/indexing.h"
#include "support/status.h"

namespace hone::ops {
namespace {

using enum ExprKind;
using Element = absl::FunctionRef<Expr(const Indices&)>;

constexpr int kFractionBits = 52;

Expr Float64(double value) { return Constant(DType::kFloat64, value); }
Expr PowerOfTwo(const Expr& biased) {
  return Bitcast(DType::kFloat64, Binary(kShiftLeft, biased, kFractionBits));
}

// Long division in float64, where a float32 times 28 bits of the quotient is exact. Ten such digits
// cover any quotient.
TensorRef OfNarrowFloats(WorkloadBuilder& builder, const std::vector<Expr>& shape, Element a,
                         Element b) {
  constexpr int kDigitBits = 28;
  constexpr int kDigits = 10;
  const auto step = [&](const Indices& i, const Indices& r, const std::vector<Expr>& so_far) {
    const Expr rest = Select(Equal(r[0], 0), a(i), so_far[0]);
    const Expr unit = b(i) * PowerOfTwo(1023 + (kDigits - 1 - r[0]) * kDigitBits);
    return std::vector{Select(Less(rest, unit), rest, rest - Unary(kFloor, rest / unit) * unit)};
  };
  return builder.Fold(shape, {kDigits}, {Float64(0)}, step)[0];
}

// x = Digits(x) * 2^(Exponent(x) - 1075), for a positive float64.
Expr Exponent(const Expr& x) {
  return Max(Binary(kShiftRight, Bitcast(DType::kInt64, x), kFractionBits), 1);
}
Expr Digits(const Expr& x) {
  return Bitcast(DType::kInt64, x) - Binary(kShiftLeft, Exponent(x) - 1, kFractionBits);
}

// Floats guess the quotient to within a few units, so the wrapped difference is the true one.
Expr ProductModulo(const Expr& x, const Expr& y, const Expr& modulus) {
  const auto real = [](const Expr& whole) { return Cast(DType::kFloat64, whole); };
  return FloorMod(x * y - Cast(DType::kInt64, real(x) * real(y) / real(modulus)) * modulus,
                  modulus);
}

// The digits of `a`, times 2 to the difference of the exponents, modulo the digits of `b`. The
// power comes from squaring, once for each of the difference's 11 bits.
TensorRef OfDoubles(WorkloadBuilder& builder, const std::vector<Expr>& shape, Element a,
                    Element b) {
  constexpr int kExponentBits = 11;
  const auto step = [&](const Indices& i, const Indices& r, const std::vector<Expr>& power) {
    const Expr difference = Exponent(a(i)) - Exponent(b(i));
    const Expr bit = Binary(kAnd, Binary(kShiftRight, difference, kExponentBits - 1 - r[0]), 1);
    return std::vector{ProductModulo(power[0], power[0] * (bit + 1), Digits(b(i)))};
  };
  const TensorRef power = builder.Fold(shape, {kExponentBits}, {1}, step)[0];
  return builder.Compute(shape, [&](const Indices& i) {
    const Expr digits = ProductModulo(Digits(a(i)), power(i), Digits(b(i)));
    const Expr exact =
        Cast(DType::kFloat64, digits) * Float64(0x1p-52) * PowerOfTwo(Exponent(b(i)));
    const Expr is_defined = And(Less(a(i), Highest(DType::kFloat64)), Less(Float64(0), b(i)));
    return Select(is_defined, Select(Less(a(i), b(i)), a(i), exact),
                  Float64(std::numeric_limits<double>::quiet_NaN()));
  });
}

}  // namespace

absl::Status DefineRemainder(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kNumbers));
  HONE_RETURN_IF_ERROR(call.ExpectSameType());
  const bool floors = call.op() == Op::kFloorMod;
  const DType type = call[0].type;
  if (!IsFloat(type)) {
    return MapElements(call, [&](const std::vector<Expr>& x) {
      return Binary(floors ? kFloorMod : kRem, x[0], x[1]);
    });
  }
  HONE_ASSIGN_OR_RETURN(const Sizes sizes,
                        BroadcastShapes(call.shape(0), call.shape(1), call.checks()));
  const std::vector<Expr> shape = ToExtents(sizes);
  const auto operand = [&](int k, const Indices& i) {
    return call[k](BroadcastIndices(call[k].shape, shape, i));
  };
  const auto a = [&](const Indices& i) {
    return Unary(kAbs, Cast(DType::kFloat64, operand(0, i)));
  };
  const auto b = [&](const Indices& i) {
    return Unary(kAbs, Cast(DType::kFloat64, operand(1, i)));
  };
  const TensorRef size = type == DType::kFloat64 ? OfDoubles(call.builder(), shape, a, b)
                                                 : OfNarrowFloats(call.builder(), shape, a, b);
  return call.Return(call.builder().Compute(shape, [&](const Indices& i) {
    const Expr zero = Constant(type, 0);
    const Expr is_negative = Less(operand(0, i), zero);
    const Expr magnitude = Cast(type, size(i));
    Expr remainder = Select(is_negative, -magnitude, magnitude);
    if (!floors) return remainder;
    const Expr divisor = operand(1, i);
    const Expr signs_differ = Binary(kXor, is_negative, Less(divisor, zero));
    return Select(Equal(magnitude, zero), Select(Less(divisor, zero), -magnitude, magnitude),
                  Select(signs_differ, remainder + divisor, remainder));
  }));
}

}  // namespace hone::ops
