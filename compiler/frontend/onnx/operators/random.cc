// The operators that draw random numbers.

#include "compiler/frontend/formulas/random.h"

#include <cstdint>
#include <optional>

#include "compiler/frontend/onnx/operators.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;
using enum Op;

std::optional<double> Seed(const NodeWriter& node) {
  const auto* seed = node.Find<double>("seed");
  return seed != nullptr ? std::optional(*seed) : std::nullopt;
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
    return (DrawNormal(node, shape, type, Seed(node)) * node.Float("scale", 1) +
            node.Float("mean", 0))
        .Cast(type);
  const double low = node.Float("low", 0);
  return (DrawUniform(node, shape, type, Seed(node)) * (node.Float("high", 1) - low) + low)
      .Cast(type);
}

ValueOr Bernoulli(NodeWriter& node) {
  const TypedValue& chances = node.input(0);
  HONE_ASSIGN_OR_RETURN(const DType type, node.ElementType("dtype", chances.dtype()));
  return (DrawUniform(node, chances.sizes(), DType::kFloat64, Seed(node)) <
          node.In(0).Cast(DType::kFloat64))
      .Cast(type);
}

// The class whose logit is largest after Gumbel's noise is added.
ValueOr Multinomial(NodeWriter& node) {
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 2));
  HONE_ASSIGN_OR_RETURN(const int64_t samples, node.Positive("sample_size", 1));
  HONE_ASSIGN_OR_RETURN(const DType type, node.ElementType("dtype", DType::kInt32));
  const Sizes& shape = node.input(0).sizes();
  const Term inside = DrawUniform(node, {shape[0], samples, shape[1]}, DType::kFloat64, Seed(node))
                          .With(kMaximum, 0x1p-54);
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
