// Softmax and the normalisation layers.

#include <cstdint>
#include <iterator>
#include <optional>
#include <vector>

#include "compiler/frontend/network_writer.h"
#include "compiler/frontend/onnx/node_writer.h"
#include "compiler/frontend/onnx/operators.h"
#include "compiler/graph/attributes.h"
#include "compiler/graph/op.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/dtype.h"
#include "support/status.h"

namespace hone {
namespace {

using enum OnnxAttributeRule::Kind;

// Before opset 13, the axis and all later ones are normalised together.
template <Op kOp>
ValueOr Softmax(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  const bool flattens = node.opset() < 13;
  HONE_ASSIGN_OR_RETURN(const int64_t axis, node.Axis(flattens ? 1 : -1));
  Shape shape = x.shape();
  if (flattens) {
    shape.resize(axis);
    shape.push_back(ExtentProduct(x.shape(), axis, x.rank()));
  }
  return node.Reshape(node.Call(kOp, {node.Reshape(x, shape)}, {{"axis", axis}}), x.shape());
}

double Epsilon(const NodeWriter& node) { return node.Float("epsilon", 1e-5F); }

ValueOr BatchNormalization(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  std::vector<NetworkWriter::Operand> operands;
  operands.reserve(node.input_count());
  for (int i = 0; i < node.input_count(); ++i)
    operands.emplace_back(node.Cast(node.input(i), x.dtype()));
  return node.Field(node.Call(Op::kBatchNorm, operands, {{"epsilon", Epsilon(node)}}), 0);
}

// Statistics of 16-bit floats are taken in float32.
ValueOr Widened(NodeWriter& node, const ValueOr& x) {
  const DType type = node.input(0).dtype();
  return IsFloat(type) && ByteWidth(type) == 2 ? node.Cast(x, DType::kFloat32) : x;
}

// Over the axes from `first` on.
ValueOr TrailingMean(NodeWriter& node, const ValueOr& x, int64_t first) {
  if (!x.ok()) return x;
  Ints axes = FirstIntegers(x->rank());
  axes.erase(axes.begin(), axes.begin() + first);
  return node.Call(Op::kMean, {x}, {{"axis", axes}, {"keepdims", true}});
}

ValueOr InverseRootMeanSquare(NodeWriter& node, const ValueOr& x, int64_t first) {
  const ValueOr mean_square = TrailingMean(node, node.Call(Op::kMultiply, {x, x}), first);
  return node.Call(Op::kRsqrt, {node.Call(Op::kAdd, {mean_square, Epsilon(node)})});
}

struct Standardized {
  ValueOr result;
  ValueOr mean;
  ValueOr inverse_deviation;
};

Standardized Standardize(NodeWriter& node, const ValueOr& x, int64_t first) {
  const ValueOr wide = Widened(node, x);
  const ValueOr mean = TrailingMean(node, wide, first);
  const ValueOr centred = node.Call(Op::kSubtract, {wide, mean});
  const ValueOr inverse = InverseRootMeanSquare(node, centred, first);
  return {node.Cast(node.Call(Op::kMultiply, {centred, inverse}), node.input(0).dtype()), mean,
          inverse};
}

ValueOr LayerNormalization(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  const TypedValue& scale = node.input(1);
  const bool has_bias = node.HasInput(2);
  HONE_ASSIGN_OR_RETURN(const int64_t axis, node.Axis(-1));
  const Shape row = {x.shape().back()};
  const TypedValue& bias = has_bias ? node.input(2) : scale;  // Unread without `center`.
  if (axis == x.rank() - 1 && scale.shape() == row && bias.shape() == row &&
      node.output_count() == 1) {
    const ValueOr result =
        node.Call(Op::kLayerNorm, {Widened(node, x), Widened(node, scale), Widened(node, bias)},
                  {{"epsilon", Epsilon(node)}, {"center", has_bias}});
    return node.Cast(result, x.dtype());
  }
  const auto [standard, mean, inverse_deviation] = Standardize(node, x, axis);
  ValueOr result = node.Call(Op::kMultiply, {standard, scale});
  if (has_bias) result = node.Call(Op::kAdd, {result, bias});
  return node.Tuple(
      {result, node.Cast(mean, DType::kFloat32), node.Cast(inverse_deviation, DType::kFloat32)});
}

ValueOr RmsNormalization(NodeWriter& node) {
  const TypedValue& scale = node.input(1);
  HONE_ASSIGN_OR_RETURN(const int64_t axis, node.Axis(-1));
  const ValueOr x = Widened(node, node.input(0));
  const ValueOr unit = node.Call(Op::kMultiply, {x, InverseRootMeanSquare(node, x, axis)});
  return node.Call(Op::kMultiply, {node.Cast(unit, scale.dtype()), scale});
}

// Inputs 1 and 2 scale and shift each channel, or each group if `affine_by_group`.
ValueOr NormalizeGroups(NodeWriter& node, std::optional<int64_t> given_groups,
                        bool affine_by_group) {
  const TypedValue& x = node.input(0);
  if (x.rank() < 2) return InvalidError("its input must have rank 2 or more");
  const int64_t channels = x.shape()[1];
  const int64_t groups = given_groups.value_or(channels);
  if (groups < 1 || channels % groups != 0) {
    return InvalidError(channels, " channels do not make ", groups, " groups");
  }
  const Shape grouped = {x.shape()[0], groups, ExtentProduct(x.shape(), 1, x.rank()) / groups};
  const Shape& affine = affine_by_group ? grouped : x.shape();
  const auto parameter = [&](int index) {
    return node.AlongAxis(node.input(index), 1, std::ssize(affine));
  };
  const ValueOr standard =
      node.Reshape(Standardize(node, node.Reshape(x, grouped), 2).result, affine);
  const ValueOr scaled = node.Call(Op::kMultiply, {standard, parameter(1)});
  return node.Reshape(node.Call(Op::kAdd, {scaled, parameter(2)}), x.shape());
}

ValueOr InstanceNormalization(NodeWriter& node) {
  return NormalizeGroups(node, std::nullopt, /*affine_by_group=*/false);
}

ValueOr GroupNormalization(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const int64_t groups, node.Require<int64_t>("num_groups"));
  return NormalizeGroups(node, groups, /*affine_by_group=*/node.opset() < 21);
}

}  // namespace

std::vector<OnnxOperator> OnnxNormalizations() {
  const OnnxAttributeRule axis = {"axis", kInt};
  const OnnxAttributeRule epsilon = {"epsilon", kFloat};
  const OnnxAttributeRule stash_type = {"stash_type", kInt, "1"};
  return {
      // `momentum` matters only in training, which is refused.
      {"BatchNormalization",
       BatchNormalization,
       5,
       5,
       {epsilon,
        {"momentum", kFloat},
        {"training_mode", kInt, "0"},
        {"is_test", kInt, "1"},
        {"spatial", kInt, "1"}}},
      {"GroupNormalization", GroupNormalization, 3, 3, {epsilon, {"num_groups", kInt}, stash_type}},
      {"InstanceNormalization", InstanceNormalization, 3, 3, {epsilon}},
      {"LayerNormalization", LayerNormalization, 2, 3, {axis, epsilon, stash_type}, 3},
      {"LogSoftmax", Softmax<Op::kLogSoftmax>, 1, 1, {axis}},
      {"RMSNormalization", RmsNormalization, 2, 2, {axis, epsilon, stash_type}},
      {"Softmax", Softmax<Op::kSoftmax>, 1, 1, {axis}},
  };
}

}  // namespace hone
