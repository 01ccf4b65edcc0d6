#include "compiler/codegen/gpu/c_arithmetic.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "compiler/tensor/dot_product.h"

namespace hone::codegen {
namespace {

using enum ExprKind;

bool IsStoredInHalf(DType type) { return type == DType::kFloat16 || type == DType::kBFloat16; }

std::string Round(DType type, std::string_view value) {
  return IsStoredInHalf(type) ? FromStorage(type, ToStorage(type, value)) : std::string(value);
}

std::string Convert(DType from, DType to, const std::string& operand) {
  const std::string value = Round(from, operand);
  if (to == DType::kBool) return absl::StrCat(value, " != 0");
  const std::string plain = absl::StrCat("(", ValueType(to), ")", value);
  if (!IsFloat(from) || IsFloat(to)) return Round(to, plain);
  const DType real = from == DType::kFloat64 ? from : DType::kFloat32;
  const double limit = std::ldexp(1, static_cast<int>(8 * ByteWidth(to)) - (IsSigned(to) ? 1 : 0));
  return absl::Substitute("$0 != $0 ? 0 : $0 >= $1 ? $2 : $0 <= $3 ? $4 : $5", value,
                          Literal(Constant(real, limit)), Literal(Highest(to)),
                          Literal(Constant(real, IsSigned(to) ? -limit : 0)), Literal(Lowest(to)),
                          plain);
}

std::string Reinterpret(DType from, DType to, const std::string& operand) {
  std::string bits = ToStorage(from, operand);
  if (from == DType::kFloat32) bits = absl::StrCat("as_uint(", operand, ")");
  if (from == DType::kFloat64) bits = absl::StrCat("as_ulong(", operand, ")");
  if (to == DType::kFloat32) return absl::StrCat("as_float((u32)", bits, ")");
  if (to == DType::kFloat64) return absl::StrCat("as_double((u64)", bits, ")");
  return FromStorage(to, absl::StrCat("(", StorageType(to), ")", bits));
}

std::string FloatOperation(ExprKind kind, DType type, std::span<const std::string> x) {
  // Not every OpenCL device rounds these two correctly by itself.
  if (type != DType::kFloat64 && (kind == kDiv || kind == kSqrt))
    return absl::StrCat(kind == kDiv ? "DIVIDE(" : "ROOT(", absl::StrJoin(x, ", "), ")");
  switch (kind) {
    case kMin:
    case kMax:  // fmin and fmax would drop a NaN.
      return absl::Substitute("$0 $2 $1 || $0 != $0 ? $0 : $1", x[0], x[1],
                              kind == kMin ? "<" : ">");
    case kNeg:
      return absl::StrCat("-", x[0]);
    case kAbs:
      return absl::StrCat("fabs(", x[0], ")");
    case kRoundEven:
      return absl::StrCat("rint(", x[0], ")");
    case kSigmoid:
      return absl::StrCat("1 / (1 + exp(-", x[0], "))");
    default:
      if (kind <= kDiv) return absl::StrCat(x[0], " ", Spelling(kind), " ", x[1]);
      return absl::StrCat(Spelling(kind), "(", absl::StrJoin(x, ", "), ")");
  }
}

// $0 and $1 are the operands, $2 an unsigned type in which they wrap, and $3 their width less 1.
std::string_view IntegerPattern(ExprKind kind, DType type) {
  const bool is_signed = IsSigned(type);
  switch (kind) {
    case kAdd:
      return "($2)$0 + ($2)$1";
    case kSub:
      return "($2)$0 - ($2)$1";
    case kMul:
      return "($2)$0 * ($2)$1";
    case kDiv:
    case kFloorDiv:
      if (!is_signed) return "$1 == 0 ? 0 : $0 / $1";
      return kind == kDiv ? "$1 == 0 ? 0 : $1 == -1 ? 0 - ($2)$0 : $0 / $1"
                          : "$1 == 0 ? 0 : $1 == -1 ? 0 - ($2)$0 : $0 / $1 - ($0 % $1 != 0 && ($0 "
                            "^ $1) < 0)";
    case kRem:
    case kFloorMod:
      if (!is_signed) return "$1 == 0 ? 0 : $0 % $1";
      return kind == kRem
                 ? "$1 == 0 || $1 == -1 ? 0 : $0 % $1"
                 : "$1 == 0 || $1 == -1 ? 0 : $0 % $1 + ($0 % $1 != 0 && ($0 ^ $1) < 0 ? $1 : 0)";
    case kMin:
      return "$0 < $1 ? $0 : $1";
    case kMax:
      return "$0 > $1 ? $0 : $1";
    case kAnd:
      return "$0 & $1";
    case kOr:
      return "$0 | $1";
    case kXor:
      return "$0 ^ $1";
    case kNot:
      return type == DType::kBool ? "!$0" : "~($2)$0";
    case kShiftLeft:
      return "($2)$0 << ($1 & $3)";
    case kShiftRight:
      return "$0 >> ($1 & $3)";
    case kNeg:
      return "0 - ($2)$0";
    default:
      return is_signed ? "$0 < 0 ? 0 - ($2)$0 : ($2)$0" : "$0";
  }
}

}  // namespace

std::string_view ValueType(DType type) {
  if (type == DType::kBool) return "bool";
  return IsStoredInHalf(type) ? "float" : StorageType(type);
}

std::string_view StorageType(DType type) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"u8", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64",
                                       "u16", "u16", "float", "double"});
  return kNames[static_cast<size_t>(type)];
}

std::string FromStorage(DType type, std::string_view text) {
  return IsStoredInHalf(type) ? absl::StrCat("from_", DTypeName(type), "(", text, ")")
                              : std::string(text);
}

std::string ToStorage(DType type, std::string_view text) {
  return IsStoredInHalf(type) ? absl::StrCat("to_", DTypeName(type), "(", text, ")")
                              : std::string(text);
}

std::string Literal(const Expr& constant) {
  const DType type = constant.type();
  if (!IsFloat(type)) {
    const int64_t value = constant.int_value();
    if (value >= 0 && value <= INT32_MAX) return absl::StrCat(value);
    if (value > INT32_MIN && value < 0 && IsSigned(type)) return absl::StrCat("(", value, ")");
    return absl::StrFormat("((%s)%#xUL)", ValueType(type), static_cast<uint64_t>(value));
  }
  const double value = constant.float_value();
  const bool is_double = type == DType::kFloat64;
  const auto single = static_cast<float>(value);
  if (!std::isfinite(is_double ? value : single)) {
    return absl::StrFormat("%sas_float(%#xu)", is_double ? "(double)" : "",
                           std::bit_cast<uint32_t>(single));
  }
  std::string text = is_double ? absl::StrFormat("%.17g", value) : absl::StrFormat("%.9g", single);
  absl::StrAppend(&text, text.find_first_of(".e") == std::string::npos ? ".0" : "",
                  is_double ? "" : "f");
  return std::signbit(value) ? absl::StrCat("(", text, ")") : text;
}

std::string Operation(const Expr& node, std::span<const std::string> operands) {
  const ExprKind kind = node.kind();
  const DType type = node.type();
  if (kind == kCast) return Convert(node[0].type(), type, operands[0]);
  if (kind == kBitcast) return Reinterpret(node[0].type(), type, operands[0]);
  if (kind == kSelect) return absl::StrCat(operands[0], " ? ", operands[1], " : ", operands[2]);
  if (kind == kDot) {
    const auto sign = [&](int operand) {
      return IsSigned(RowOf(node).elements[operand]) ? "s" : "u";
    };
    return absl::StrCat("dot_", sign(0), sign(1), "(", absl::StrJoin(operands, ", "), ")");
  }
  if (kind >= kLess && kind <= kNotEqual) {
    return absl::StrCat(operands[0], " ", Spelling(kind), " ", operands[1]);
  }
  if (IsFloat(type)) return FloatOperation(kind, type, operands);
  // An index may have been narrowed, and a literal has no width of its own.
  const bool is_wide = ByteWidth(type) == 8;
  const std::string first =
      is_wide ? absl::StrCat("(", ValueType(type), ")", operands[0]) : operands[0];
  return absl::StrCat("(", ValueType(type), ")(",
                      absl::Substitute(IntegerPattern(kind, type), first, operands.back(),
                                       is_wide ? "u64" : "u32", 8 * ByteWidth(type) - 1),
                      ")");
}

}  // namespace hone::codegen
