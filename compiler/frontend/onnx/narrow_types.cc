#include "compiler/frontend/onnx/narrow_types.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <string_view>

#include "absl/algorithm/container.h"
#include "third_party/onnx.pb.h"

namespace hone::frontend {
namespace {

using enum NarrowType::Specials;
using enum Op;
using onnx::TensorProto;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

constexpr auto kTypes = std::to_array<NarrowType>({
    {TensorProto::UINT2, 2, DType::kUInt8, 0, 3},
    {TensorProto::INT2, 2, DType::kInt8, -2, 1},
    {TensorProto::UINT4, 4, DType::kUInt8, 0, 15},
    {TensorProto::INT4, 4, DType::kInt8, -8, 7},
    {TensorProto::FLOAT4E2M1, 4, DType::kFloat32, -6, 6, 1, 1},
    {TensorProto::FLOAT8E4M3FN, 8, DType::kFloat32, -448, 448, 3, 7, kAllOnes},
    {TensorProto::FLOAT8E4M3FNUZ, 8, DType::kFloat32, -240, 240, 3, 8, kNegativeZero},
    {TensorProto::FLOAT8E5M2, 8, DType::kFloat32, -57344, 57344, 2, 15, kIeee},
    {TensorProto::FLOAT8E5M2FNUZ, 8, DType::kFloat32, -57344, 57344, 2, 16, kNegativeZero},
    {TensorProto::FLOAT8E8M0, 8, DType::kFloat32, 0x1p-127, 0x1p127, 0, 127, kAllOnes},
});

double ValueOf(const NarrowType& type, unsigned bits) {
  const unsigned sign = 1U << static_cast<unsigned>(type.bits - 1);
  if (!IsFloat(type.holder)) return bits > type.greatest ? bits - 2.0 * sign : bits;
  if (type.code == TensorProto::FLOAT8E8M0)
    return bits == 0xFF ? kNan : std::ldexp(1, static_cast<int>(bits) - type.bias);
  if (type.specials == kNegativeZero && bits == sign) return kNan;
  const unsigned one = 1U << static_cast<unsigned>(type.mantissa_bits);
  const int exponent = static_cast<int>(bits % sign / one);
  const unsigned mantissa = bits % one;
  double size = std::ldexp(mantissa + (exponent > 0 ? one : 0),
                           std::max(exponent, 1) - type.bias - type.mantissa_bits);
  if (size > type.greatest) size = type.specials == kIeee && mantissa == 0 ? kInfinity : kNan;
  return bits >= sign ? -size : size;
}

// In float64, so that nothing rounds twice.
Term RoundedFloat(const NarrowType& type, const Term& given, bool saturates) {
  constexpr int64_t kExponentBits = int64_t{0x7FF} << 52U;
  const Term x = given.Cast(DType::kFloat64).Clamp(2 * type.least, 2 * type.greatest);
  const Term power = x.Apply(kAbs)
                         .With(kMaximum, std::ldexp(1, 1 - type.bias))
                         .Apply(kReinterpret, {{"dtype", DType::kInt64}})
                         .With(kBitwiseAnd, kExponentBits)
                         .Apply(kReinterpret, {{"dtype", DType::kFloat64}});
  const Term step = power * std::ldexp(1, -type.mantissa_bits);
  Term rounded = (x / step).Apply(kRoundEven) * step;
  if (type.specials == kNegativeZero) rounded = rounded.Equals(0).Choose(0, rounded);
  if (type.specials == kNone) rounded = x.Apply(kIsNan).Choose(type.greatest, rounded);
  if (saturates || type.specials == kNone) return rounded.Clamp(type.least, type.greatest);
  return (rounded.Apply(kAbs) > type.greatest)
      .Choose(rounded * (type.specials == kIeee ? kInfinity : kNan), rounded);
}

}  // namespace

const NarrowType* FindNarrowType(int64_t code) {
  const auto* found = std::ranges::find(kTypes, code, &NarrowType::code);
  return found == kTypes.end() ? nullptr : found;
}

Array Widen(const NarrowType& type, const Array& bytes, const Shape& shape) {
  const unsigned count = 1U << static_cast<unsigned>(type.bits);
  std::vector<double> values;
  for (unsigned bits = 0; bits < count; ++bits) values.push_back(ValueOf(type, bits));
  const Array table = Array::FromFloats(type.holder, {count}, values);
  Array wide(type.holder, shape);
  const int64_t width = ByteWidth(type.holder);
  std::byte* to = wide.mutable_data();
  for (int64_t bit = 0, end = wide.size() * type.bits; bit < end; bit += type.bits, to += width) {
    const unsigned bits = std::to_integer<unsigned>(bytes.data()[bit / 8] >> (bit % 8)) % count;
    std::memcpy(to, table.data() + bits * width, width);
  }
  return wide;
}

ValueOr Narrowed(const NarrowType& type, const Term& x, bool saturates) {
  if (type.code == TensorProto::FLOAT8E8M0) return UnsupportedError("rounding to FLOAT8E8M0");
  const double count = type.greatest - type.least + 1;
  const Term wide = IsFloat(type.holder)
                        ? RoundedFloat(type, x, saturates)
                        : (x.Cast(DType::kInt64) - type.least).With(kFloorMod, count) + type.least;
  HONE_ASSIGN_OR_RETURN(TypedValue result, wide.Cast(type.holder));
  result.narrow = type.code;
  return result;
}

absl::StatusOr<std::optional<int>> NarrowResultOf(const OnnxNode& node, const NodeInputs& inputs) {
  const auto is_among = [&](std::initializer_list<std::string_view> names) {
    return absl::c_linear_search(names, node.op);
  };
  if (is_among({"Cast", "CastLike", "QuantizeLinear", "com.microsoft.QuantizeLinear"}))
    return std::nullopt;
  if (is_among({"DequantizeLinear", "Shape", "Size", "com.microsoft.DequantizeLinear",
                "com.microsoft.GatherBlockQuantized"}))
    return 0;
  if (is_among({"Concat", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split",
                "Squeeze", "Tile", "Transpose", "Unsqueeze"}))
    return inputs[0]->narrow;
  for (const std::optional<TypedValue>& input : inputs) {
    if (input && input->narrow != 0) return DecodeOnnxType(input->narrow).status();
  }
  const auto value = std::ranges::find(node.attributes, "value", &OnnxAttribute::name);
  return value == node.attributes.end() ? 0 : value->narrow;
}

}  // namespace hone::frontend
