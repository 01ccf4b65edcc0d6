#include "compiler/frontend/formulas/random.h"

#include <bit>
#include <cstdint>
#include <numbers>

namespace hone::frontend {
namespace {

using enum Op;

Term Word(FormulaWriter& writer, uint64_t bits) {
  return writer.Of(
      writer.Constant(Array::FromInts(DType::kUInt64, {}, Ints{std::bit_cast<int64_t>(bits)})));
}

// The output function of Steele, Lea and Flood's SplitMix64.
Term Scramble(FormulaWriter& writer, Term x) {
  const auto fold = [&](int shift) { return x.With(kBitwiseXor, x.With(kRightShift, shift)); };
  x = fold(30) * Word(writer, 0xbf58476d1ce4e5b9U);
  x = fold(27) * Word(writer, 0x94d049bb133111ebU);
  return fold(31);
}

Term RandomBits(FormulaWriter& writer, const Sizes& shape, std::optional<double> given) {
  const bool has_seed = given.has_value();
  const auto own = std::bit_cast<uint64_t>(given.value_or(0));
  const Term seed =
      Scramble(writer, writer.Of(writer.Call(kDrawSeed, {}, {{"repeatable", has_seed}})) +
                           Word(writer, own));
  const Term places =
      writer.Of(writer.Call(kIota, {}, {{"length", shape.Product()}})).Cast(DType::kUInt64);
  return Scramble(writer, seed + places * Word(writer, 0x9e3779b97f4a7c15U)).Reshape(shape);
}

// The top `count` bits as a fraction from 0 up to 1, which `type` holds exactly.
Term Fraction(const Term& bits, int count, DType type) {
  return bits.With(kRightShift, 64 - count)
             .Cast(count < 32 ? DType::kInt32 : DType::kInt64)
             .Cast(type) /
         static_cast<double>(int64_t{1} << count);
}

}  // namespace

Term DrawUniform(FormulaWriter& writer, const Sizes& shape, DType type,
                 std::optional<double> seed) {
  const int digits = type == DType::kFloat64
                         ? 53
                         : (type == DType::kFloat32 ? 24 : (type == DType::kFloat16 ? 11 : 8));
  return Fraction(RandomBits(writer, shape, seed), digits,
                  type == DType::kFloat64 ? type : DType::kFloat32);
}

// By Box and Muller's transform.
Term DrawNormal(FormulaWriter& writer, const Sizes& shape, DType type, std::optional<double> seed) {
  const DType wide = type == DType::kFloat64 ? type : DType::kFloat32;
  const Term bits = RandomBits(writer, shape, seed);
  const Term radius =
      (((Fraction(bits, 40, wide) + 0x1p-41).With(kMinimum, 1).Apply(kLog)) * -2).Apply(kSqrt);
  return radius *
         (Fraction(bits.With(kLeftShift, 40), 24, wide) * (2 * std::numbers::pi)).Apply(kCos);
}

}  // namespace hone::frontend
