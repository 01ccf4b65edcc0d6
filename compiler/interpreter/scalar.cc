#include "compiler/interpreter/scalar.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "absl/log/log.h"

namespace hone::interpreter {
namespace {

using enum ExprKind;

Scalar Truth(bool value) { return {.integer = value ? 1 : 0}; }

template <typename T>
bool Compare(ExprKind kind, T a, T b) {
  if (kind == kLess) return a < b;
  if (kind == kLessEqual) return a <= b;
  return kind == kEqual ? a == b : a != b;
}

double FloatArithmetic(ExprKind kind, double a, double b) {
  switch (kind) {
    case kAdd:
      return a + b;
    case kSub:
      return a - b;
    case kMul:
      return a * b;
    case kDiv:
      return a / b;
    case kMin:
      return std::isnan(b) ? b : std::min(a, b);
    case kMax:
      return std::isnan(b) ? b : std::max(a, b);
    case kNeg:
      return -a;
    case kAbs:
      return std::fabs(a);
    case kFloor:
      return std::floor(a);
    case kCeil:
      return std::ceil(a);
    case kRoundEven:
      return std::nearbyint(a);
    case kSqrt:
      return std::sqrt(a);
    case kExp:
      return std::exp(a);
    case kLog:
      return std::log(a);
    case kPow:
      return std::pow(a, b);
    case kErf:
      return std::erf(a);
    case kTanh:
      return std::tanh(a);
    case kSigmoid:
      return 1 / (1 + std::exp(-a));
    default:
      LOG(FATAL) << Spelling(kind) << " does not apply to floats";
  }
}

uint64_t Divide(ExprKind kind, bool is_signed, uint64_t a, uint64_t b) {
  if (b == 0) return 0;
  const bool wants_quotient = kind == kDiv || kind == kFloorDiv;
  if (!is_signed) return wants_quotient ? a / b : a % b;
  const auto dividend = static_cast<int64_t>(a);
  const auto divisor = static_cast<int64_t>(b);
  if (divisor == -1) return wants_quotient ? -a : 0;  // The lowest integer would trap.
  int64_t quotient = dividend / divisor;
  int64_t remainder = dividend % divisor;
  if ((kind == kFloorDiv || kind == kFloorMod) && remainder != 0 &&
      (remainder < 0) != (divisor < 0)) {
    quotient -= 1;
    remainder += divisor;
  }
  return wants_quotient ? quotient : remainder;
}

// On 64-bit patterns, which wrap.
uint64_t IntegerArithmetic(ExprKind kind, DType type, uint64_t a, uint64_t b) {
  const bool is_signed = IsSigned(type);
  const auto less = [is_signed](uint64_t x, uint64_t y) {
    return is_signed ? static_cast<int64_t>(x) < static_cast<int64_t>(y) : x < y;
  };
  const auto shift = [&] { return b % static_cast<uint64_t>(8 * ByteWidth(type)); };
  switch (kind) {
    case kAdd:
      return a + b;
    case kSub:
      return a - b;
    case kMul:
      return a * b;
    case kDiv:
    case kRem:
    case kFloorDiv:
    case kFloorMod:
      return Divide(kind, is_signed, a, b);
    case kMin:
      return less(b, a) ? b : a;
    case kMax:
      return less(a, b) ? b : a;
    case kAnd:
      return a & b;
    case kOr:
      return a | b;
    case kXor:
      return a ^ b;
    case kNot:
      return type == DType::kBool ? a ^ 1U : ~a;
    case kShiftLeft:
      return a << shift();
    case kShiftRight:
      return less(a, 0) ? ~(~a >> shift()) : a >> shift();
    case kNeg:
      return -a;
    case kAbs:
      return less(a, 0) ? -a : a;
    default:
      LOG(FATAL) << Spelling(kind) << " does not apply to integers";
  }
}

// The nearest value of a float type, with ties to even.
double RoundTo(DType type, double value) {
  if (type == DType::kFloat16) return static_cast<_Float16>(value);
  if (type == DType::kBFloat16) return static_cast<__bf16>(value);
  return type == DType::kFloat32 ? static_cast<float>(value) : value;
}

int64_t Saturate(DType type, double value) {
  if (std::isnan(value)) return 0;
  const int bits = static_cast<int>(8 * ByteWidth(type)) - (IsSigned(type) ? 1 : 0);
  const double limit = std::ldexp(1, bits);
  if (value >= limit) return static_cast<int64_t>(~uint64_t{0} >> static_cast<unsigned>(64 - bits));
  return IsSigned(type) ? static_cast<int64_t>(std::max(value, -limit))
                        : static_cast<int64_t>(static_cast<uint64_t>(std::max(value, 0.0)));
}

template <typename Integer>
double IntegerToFloat(DType type, Integer value) {
  // Going through double could round twice.
  if (type == DType::kFloat32) return static_cast<float>(value);
  return RoundTo(type, static_cast<double>(value));
}

}  // namespace

Scalar LoadScalar(const Array& array, int64_t position) {
  if (IsFloat(array.type())) return {.real = array.GetFloat(position)};
  return {.integer = array.GetInt(position)};
}

void StoreScalar(Array& array, int64_t position, Scalar value) {
  if (IsFloat(array.type())) {
    array.SetFloat(position, value.real);
  } else {
    array.SetInt(position, value.integer);
  }
}

Scalar CastScalar(DType from, DType to, Scalar value) {
  if (IsFloat(from)) {
    const double real = RoundTo(from, value.real);
    if (IsFloat(to)) return {.real = RoundTo(to, real)};
    return to == DType::kBool ? Truth(real != 0) : Scalar{.integer = Saturate(to, real)};
  }
  if (!IsFloat(to)) return {.integer = WrapInteger(to, value.integer)};
  return {.real = IsSigned(from) ? IntegerToFloat(to, value.integer)
                                 : IntegerToFloat(to, static_cast<uint64_t>(value.integer))};
}

Scalar BitcastScalar(DType from, DType to, Scalar value) {
  Array bits(from, {});
  StoreScalar(bits, 0, value);
  Array result(to, {});
  std::memcpy(result.mutable_data(), bits.data(), ByteWidth(to));
  return LoadScalar(result, 0);
}

Scalar ApplyArithmetic(ExprKind kind, DType type, Scalar a, Scalar b) {
  const auto a_bits = static_cast<uint64_t>(a.integer);
  const auto b_bits = static_cast<uint64_t>(b.integer);
  if (kind == kLess || kind == kLessEqual || kind == kEqual || kind == kNotEqual) {
    if (IsFloat(type)) return Truth(Compare(kind, a.real, b.real));
    return Truth(IsSigned(type) ? Compare(kind, a.integer, b.integer)
                                : Compare(kind, a_bits, b_bits));
  }
  if (IsFloat(type)) return {.real = FloatArithmetic(kind, a.real, b.real)};
  return {.integer = WrapInteger(
              type, static_cast<int64_t>(IntegerArithmetic(kind, type, a_bits, b_bits)))};
}

}  // namespace hone::interpreter
