// Random numbers. Each is a hash of a seed and of its own place, so threads cannot change it.

#include <bit>
#include <cstdint>
#include <numbers>

#include "compiler/frontend/onnx/operators.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;
using enum Op;

Term Word(NodeWriter& node, uint64_t bits) {
  return node.Of(
      node.Constant(Array::FromInts(DType::kUInt64, {}, Ints{std::bit_cast<int64_t>(bits)})));
}

// The output function of Steele, Lea and Flood's SplitMix64.
Term Scramble(NodeWriter& node, Term x) {
  const auto fold = [&](int shift) { return x.With(kBitwiseXor, x.With(kRightShift, shift)); };
  x = fold(30) * Word(node, 0xbf58476d1ce4e5b9U);
  x = fold(27) * Word(node, 0x94d049bb133111ebU);
  return fold(31);
}

Term RandomBits(NodeWriter& node, const Sizes& shape) {
  const bool has_seed = node.Find<double>("seed") != nullptr;
  const auto own = std::bit_cast<uint64_t>(node.Float("seed", 0));
  const Term seed = Scramble(
      node, node.Of(node.Call(kDrawSeed, {}, {{"repeatable", has_seed}})) + Word(node, own));
  const Term places =
      node.Of(node.Call(kIota, {}, {{"length", shape.Product()}})).Cast(DType::kUInt64);
  return Scramble(node, seed + places * Word(node, 0x9e3779b97f4a7c15U)).Reshape(shape);
}

// The top `count` bits as a fraction from 0 up to 1, which `type` holds exactly.
Term Fraction(const Term& bits, int count, DType type) {
  return bits.With(kRightShift, 64 - count)
             .Cast(count < 32 ? DType::kInt32 : DType::kInt64)
             .Cast(type) /
         static_cast<double>(int64_t{1} << count);
}

Term Uniform(NodeWriter& node, const Sizes& shape, DType type) {
  const int digits = type == DType::kFloat64
                         ? 53
                         : (type == DType::kFloat32 ? 24 : (type == DType::kFloat16 ? 11 : 8));
  return Fraction(RandomBits(node, shape), digits,
                  type == DType::kFloat64 ? type : DType::kFloat32);
}

// By Box and Muller's transform.
Term Normal(NodeWriter& node, const Sizes& shape, DType type) {
  const DType wide = type == DType::kFloat64 ? type : DType::kFloat32;
  const Term bits = RandomBits(node, shape);
  const Term radius =
      (((Fraction(bits, 40, wide) + 0x1p-41).With(kMinimum, 1).Apply(kLog)) * -2).Apply(kSqrt);
  return radius *
         (Fraction(bits.With(kLeftShift, 40), 24, wide) * (2 * std::numbers::pi)).Apply(kCos);
}

template <bool kIsNormal>
ValueOr Draw(NodeWriter& node) {
  const bool is_like = node.HasInput(0);
  HONE_ASSIGN_OR_RETURN(const Ints given, is_like ? Ints() : node.Require<Ints>("shape"));
  const Sizes shape = is_like ? node.input(0).sizes() : Sizes(given);
  HONE_ASSIGN_OR_RETURN(const DType type, node.ElementType("dtype", is_like ? node.input(0).dtype()
                                                                            : DType::kFloat32));
  if (!IsFloat(type)) return InvalidError("it gives floats, not ", DTypeName(type));
  if (kIsNormal)
    return (Normal(node, shape, type) * node.Float("scale", 1) + node.Float("mean", 0)).Cast(type);
  const double low = node.Float("low", 0);
  return (Uniform(node, shape, type) * (node.Float("high", 1) - low) + low).Cast(type);
}

ValueOr Bernoulli(NodeWriter& node) {
  const TypedValue& chances = node.input(0);
  HONE_ASSIGN_OR_RETURN(const DType type, node.ElementType("dtype", chances.dtype()));
  return (Uniform(node, chances.sizes(), DType::kFloat64) < node.In(0).Cast(DType::kFloat64))
      .Cast(type);
}

// The class whose logit is largest after Gumbel's noise is added.
ValueOr Multinomial(NodeWriter& node) {
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 2));
  HONE_ASSIGN_OR_RETURN(const int64_t samples, node.Positive("sample_size", 1));
  HONE_ASSIGN_OR_RETURN(const DType type, node.ElementType("dtype", DType::kInt32));
  const Sizes& shape = node.input(0).sizes();
  const Term inside =
      Uniform(node, {shape[0], samples, shape[1]}, DType::kFloat64).With(kMaximum, 0x1p-54);
  return (node.In(0).Cast(DType::kFloat64).Unsqueeze(1) - (-inside.Apply(kLog)).Apply(kLog))
      .ArgMax(2)
      .Cast(type);
}

}  // namespace

std::vector<OnnxOperator> OnnxRandom() {
  const OnnxAttributeRule type = {"dtype", kInt};
  const OnnxAttributeRule seed = {"seed", kFloat};
  const OnnxAttributeRule shape = {"shape", kInts};
  const OnnxAttributeRule mean = {"mean", kFloat};
  const OnnxAttributeRule scale = {"scale", kFloat};
  const OnnxAttributeRule low = {"low", kFloat};
  const OnnxAttributeRule high = {"high", kFloat};
  return {
      {"Bernoulli", Bernoulli, 1, 1, {type, seed}},
      {"Multinomial", Multinomial, 1, 1, {type, seed, {"sample_size", kInt}}},
      {"RandomNormal", Draw<true>, 0, 0, {type, seed, shape, mean, scale}},
      {"RandomNormalLike", Draw<true>, 1, 1, {type, seed, mean, scale}},
      {"RandomUniform", Draw<false>, 0, 0, {type, seed, shape, low, high}},
      {"RandomUniformLike", Draw<false>, 1, 1, {type, seed, low, high}},
  };
}

}  // namespace hone::frontend
