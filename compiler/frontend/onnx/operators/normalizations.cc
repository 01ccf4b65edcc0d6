// Softmax and the normalisation layers.

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <optional>
#include <vector>

#include "compiler/frontend/formulas/network_writer.h"
#include "compiler/frontend/formulas/statistics.h"
#include "compiler/frontend/onnx/node_writer.h"
#include "compiler/frontend/onnx/operators.h"
#include "compiler/graph/attributes.h"
#include "compiler/graph/op.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/dtype.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;

// Before opset 13, the axis and all later ones are taken together.
template <Term (*kAlong)(const Term& x, int64_t axis)>
ValueOr OverAxis(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  const bool flattens = node.opset() < 13;
  HONE_ASSIGN_OR_RETURN(const int64_t axis, node.Axis(flattens ? 1 : -1));
  Sizes shape = x.sizes();
  if (flattens) {
    shape.resize(axis);
    shape.push_back(x.sizes().Product(axis, x.rank()));
  }
  HONE_ASSIGN_OR_RETURN(const TypedValue rows, node.Reshape(x, shape));
  return kAlong(node.Of(rows), axis).Reshape(x.sizes());
}

Term Softmax(const Term& x, int64_t axis) { return x.Apply(Op::kSoftmax, {{"axis", axis}}); }

Term LogSoftmax(const Term& x, int64_t axis) { return x.Apply(Op::kLogSoftmax, {{"axis", axis}}); }

Term Hardmax(const Term& x, int64_t axis) {
  return Count(x.writer(), x->sizes()[axis])
      .AlongAxis(axis, x->rank())
      .Equals(x.ArgMax(axis).Unsqueeze(axis))
      .Cast(x->dtype());
}

double Epsilon(const NodeWriter& node) { return node.Float("epsilon", 1e-5F); }

// With the batch's own statistics, which also move the running ones.
ValueOr TrainBatchNormalization(NodeWriter& node) {
  const TypedValue& x = node.input(0);

  const auto channels = [&](const Term& vector) {
    return vector.Cast(x.dtype()).AlongAxis(1, x.rank());
  };
  const auto [standard, mean, variance] = StandardizeChannels(node.In(0), Epsilon(node));

  const double momentum = node.Float("momentum", 0.9F);
  const auto running = [&](int index, const Term& now) {
    return node.In(index) * momentum + now.Cast(node.input(index).dtype()) * (1 - momentum);
  };
  return node.Tuple({standard * channels(node.In(1)) + channels(node.In(2)), running(3, mean),
                     running(4, variance)});
}

// Before opset 9, spatial=0 gave each element of an image its own parameters.
ValueOr BatchNormalization(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 1, kMaxRank));
  if (node.Flag("training_mode")) {
    HONE_RETURN_IF_ERROR(node.ExpectRank(0, 2, kMaxRank));
    return InFloat32<TrainBatchNormalization>(node);
  }
  if (node.HasOutput(1) || node.HasOutput(2))
    return UnsupportedError("statistics without training_mode=1");
  const bool is_flat = x.rank() == 1 || !node.Flag("spatial", true);
  std::vector<NetworkWriter::Operand> operands = {
      is_flat ? node.Reshape(x, {x.sizes()[0], x.sizes().Product(1, x.rank())}) : x};
  for (int i = 1; i < node.input_count(); ++i)
    operands.emplace_back(node.In(i).Flatten().Cast(x.dtype()));
  return node.Reshape(
      node.Field(node.Call(Op::kBatchNorm, operands, {{"epsilon", Epsilon(node)}}), 0), x.sizes());
}

ValueOr LayerNormalization(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  const TypedValue& scale = node.input(1);
  const bool has_bias = node.HasInput(2);
  HONE_ASSIGN_OR_RETURN(const int64_t axis, node.Axis(-1));
  const Sizes row = {x.sizes().back()};
  const TypedValue& bias = has_bias ? node.input(2) : scale;  // Unread without `center`.
  if (axis == x.rank() - 1 && scale.sizes() == row && bias.sizes() == row &&
      node.output_count() == 1) {
    const ValueOr result = node.Call(
        Op::kLayerNorm, {Widened(node.In(0)), Widened(node.In(1)), Widened(node.Of(bias))},
        {{"epsilon", Epsilon(node)}, {"center", has_bias}});
    return node.Cast(result, x.dtype());
  }
  const auto [standard, mean, inverse_deviation] =
      Standardize(node.In(0), AxesFrom(axis, x.rank()), Epsilon(node));
  ValueOr result = node.Call(Op::kMultiply, {standard, scale});
  if (has_bias) result = node.Call(Op::kAdd, {result, bias});
  HONE_ASSIGN_OR_RETURN(const DType stash, node.ElementType("stash_type", DType::kFloat32));
  return node.Tuple({result, node.Cast(mean, stash), node.Cast(inverse_deviation, stash)});
}

ValueOr RmsNormalization(NodeWriter& node) {
  const TypedValue& scale = node.input(1);
  HONE_ASSIGN_OR_RETURN(const int64_t axis, node.Axis(-1));
  const Term x = Widened(node.In(0));
  const Ints axes = AxesFrom(axis, node.input(0).rank());
  return (x * InverseRootMeanSquare(x, axes, Epsilon(node))).Cast(scale.dtype()) * scale;
}

ValueOr NormalizeGroups(NodeWriter& node, const std::optional<Size>& groups, bool affine_by_group) {
  return GroupNormalized(node.In(0), groups, {node.In(1), node.In(2), affine_by_group},
                         Epsilon(node));
}

ValueOr InstanceNormalization(NodeWriter& node) {
  return NormalizeGroups(node, std::nullopt, /*affine_by_group=*/false);
}

ValueOr GroupNormalization(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const int64_t groups, node.Positive("num_groups"));
  return NormalizeGroups(node, groups, /*affine_by_group=*/node.opset() < 21);
}

ValueOr LocalResponse(NodeWriter& node) {
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 2, kMaxRank));
  HONE_ASSIGN_OR_RETURN(const int64_t size, node.Positive("size"));
  return LocallyNormalized(node.In(0), size, node.Float("alpha", 1e-4F), node.Float("beta", 0.75),
                           node.Float("bias", 1));
}

ValueOr LpNormalization(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const int64_t axis, node.Axis(-1));
  const Term x = node.In(0);
  const Term norm = node.Int("p", 2) == 1 ? x.Apply(Op::kAbs).Reduce(Op::kSum, {axis}, true)
                                          : (x * x).Reduce(Op::kSum, {axis}, true).Apply(Op::kSqrt);
  return norm.Equals(0).Choose(0, x / norm);
}

ValueOr MeanVarianceNormalization(NodeWriter& node) {
  const int64_t rank = node.input(0).rank();
  const Ints given = node.IntList("axes", {0, 2, 3});
  HONE_ASSIGN_OR_RETURN(const Ints axes,
                        ResolveAxes(given.empty() ? FirstIntegers(rank) : given, rank));
  const Term centred = node.In(0) - node.In(0).Reduce(Op::kMean, axes, true);
  return centred / ((centred * centred).Reduce(Op::kMean, axes, true).Apply(Op::kSqrt) +
                    node.Float("epsilon", 1e-9));
}

}  // namespace

std::vector<OnnxOperator> OnnxNormalizations() {
  const OnnxAttributeRule axis = {"axis", kInt};
  const OnnxAttributeRule epsilon = {"epsilon", kFloat};
  const OnnxAttributeRule stash_type = {"stash_type", kInt};
  return {

      {"BatchNormalization",
       BatchNormalization,
       5,
       5,
       {epsilon,
        {"momentum", kFloat},
        {"training_mode", kInt},
        {"is_test", kInt, "1"},
        {"spatial", kInt}},
       3},
      {"GroupNormalization", GroupNormalization, 3, 3, {epsilon, {"num_groups", kInt}, stash_type}},
      {"Hardmax", OverAxis<Hardmax>, 1, 1, {axis}},
      {"InstanceNormalization", InstanceNormalization, 3, 3, {epsilon}},
      {"LayerNormalization", LayerNormalization, 2, 3, {axis, epsilon, stash_type}, 3},
      {"LogSoftmax", OverAxis<LogSoftmax>, 1, 1, {axis}},
      {"LpNormalization", InFloat32<LpNormalization>, 1, 1, {axis, {"p", kInt, "1 2"}}},
      {"LRN",
       InFloat32<LocalResponse>,
       1,
       1,
       {{"alpha", kFloat}, {"beta", kFloat}, {"bias", kFloat}, {"size", kInt}}},
      {"MeanVarianceNormalization",
       InFloat32<MeanVarianceNormalization>,
       1,
       1,
       {{"axes", kInts}, epsilon}},
      {"RMSNormalization", RmsNormalization, 2, 2, {axis, epsilon, stash_type}},
      // ONNX Runtime's name for it, from before the standard had one.
      {"SimplifiedLayerNormalization", RmsNormalization, 2, 2, {axis, epsilon, stash_type}},
      {"Softmax", OverAxis<Softmax>, 1, 1, {axis}},
  };
}

}  // namespace hone::frontend
