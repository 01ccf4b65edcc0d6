// Matrix products and determinants.

#include <algorithm>
#include <functional>
#include <vector>

#include "compiler/frontend/formulas/control_writer.h"
#include "compiler/frontend/formulas/einsum.h"
#include "compiler/frontend/formulas/network_writer.h"
#include "compiler/frontend/formulas/term.h"
#include "compiler/frontend/onnx/node_writer.h"
#include "compiler/frontend/onnx/operators.h"
#include "compiler/graph/op.h"
#include "compiler/tensor/array.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;

ValueOr Scaled(NodeWriter& node, const ValueOr& x, double factor) {
  return factor == 1 ? x : node.Call(Op::kMultiply, {x, factor});
}

ValueOr Gemm(NodeWriter& node) {
  const TypedValue& b = node.input(1);
  const int64_t rank = node.input(0).rank();
  if ((node.opset() < 29 ? rank != 2 : rank == 0) || b.rank() != 2)
    return InvalidError("its factors must be matrices");
  const Term a =
      node.Flag("transA") && rank > 1 ? node.In(0).MoveAxis(rank - 1, rank - 2) : node.In(0);
  const Op op = node.Flag("transB") ? Op::kDense : Op::kMatmul;
  const Term sums = rank == 1 ? a.Unsqueeze(0).With(op, b).At(0, 0) : a.With(op, b);
  HONE_ASSIGN_OR_RETURN(TypedValue product, Scaled(node, sums, node.Float("alpha", 1)));
  const double beta = node.Float("beta", 1);
  if (!node.HasInput(2) || beta == 0) return product;
  HONE_ASSIGN_OR_RETURN(TypedValue sum,
                        node.Call(Op::kAdd, {product, Scaled(node, node.input(2), beta)}));
  if (!std::ranges::equal(sum.sizes(), product.sizes(), std::not_fn(Differ))) {
    return InvalidError("cannot broadcast ", ListText(node.input(2).sizes()), " to ",
                        ListText(product.sizes()));
  }
  return node.Reshape(sum, product.sizes());
}

ValueOr MatMul(NodeWriter& node) { return MatrixProduct(node.In(0), node.In(1)); }

ValueOr Einsum(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const std::string equation, node.Require<std::string>("equation"));
  Values inputs;
  for (int i = 0; i < node.input_count(); ++i) inputs.push_back(node.input(i));
  return EinsteinSum(node, equation, inputs);
}

// Gaussian elimination with partial pivoting. Rows stay in place, and `unused` marks those left.
ValueOr Determinant(NodeWriter& node) {
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 2, kMaxRank));
  const Sizes& shape = node.input(0).sizes();
  const Size& order = shape.back();
  if (Differ(order, shape.end()[-2])) return InvalidError("its matrices must be square");
  const Sizes batch(shape.begin(), shape.end() - 2);
  const auto eliminate = [&](const Term& index, const Values& state) -> absl::StatusOr<LoopStep> {
    const Term matrix = node.Of(state[0]);
    const Term unused = node.Of(state[1]);
    const Term column = matrix.Take(2, index);
    const Term row = unused.Choose(column.Apply(Op::kAbs), -1).ArgMax(1).Unsqueeze(1);
    const Term pivot = column.Gather(1, row);
    const Term swaps =
        (unused & (Count(node, order) < row)).Cast(DType::kInt32).Reduce(Op::kSum, {1}, true);
    const Term factors = pivot.Equals(0).Choose(0, column / pivot).Unsqueeze(2);
    HONE_ASSIGN_OR_RETURN(
        const Values next,
        AllOf({matrix - factors * matrix.Take(1, row, 1), unused & ~Count(node, order).Equals(row),
               node.Of(state[2]) * swaps.With(Op::kMod, 2).Equals(0).Choose(pivot, -pivot)}));
    return LoopStep{next};
  };
  const Size count = batch.Product();
  HONE_ASSIGN_OR_RETURN(const Values start,
                        AllOf({node.In(0).Reshape({count, order, order}),
                               node.BroadcastTo(node.Scalar(DType::kBool, 1), {count, order}),
                               node.In(0).Like(1).BroadcastTo({count, 1})}));
  HONE_ASSIGN_OR_RETURN(const Values end, WriteLoop(node, order, start, eliminate));
  return node.Reshape(end[2], batch);
}

// Each row meets the matrices that its indices name.
ValueOr GroupedMatMul(NodeWriter& node) {
  for (const int index : {0, 2, 3}) HONE_RETURN_IF_ERROR(node.ExpectRank(index, 2));
  HONE_RETURN_IF_ERROR(node.ExpectRank(1, 3));
  const auto chosen = [&](int index) { return node.In(index).LookUp(0, node.In(2), "the group"); };
  const Term rows = node.In(0).Unsqueeze(1).Unsqueeze(1);
  const Term products =
      rows.With(Op::kMatmul, chosen(1), {{"transpose_b", node.Flag("transB")}}).At(2, 0);
  return node.HasInput(3) ? products + chosen(3) : products;
}

}  // namespace

std::vector<OnnxOperator> OnnxProducts() {
  return {
      {"Det", InFloat32<Determinant>},
      // Before opset 7, `broadcast` allowed what is now always allowed.
      {"Gemm",
       Gemm,
       2,
       3,
       {{"alpha", kFloat},
        {"beta", kFloat},
        {"transA", kInt},
        {"transB", kInt},
        {"broadcast", kInt}}},
      {"Einsum", InFloat32<Einsum>, 1, OnnxOperator::kAnyNumber, {{"equation", kString}}},
      {"MatMul", MatMul, 2},
      {"GroupedMatMul",
       InFloat32<GroupedMatMul>,
       3,
       4,
       {{"transB", OnnxAttributeRule::Kind::kInt}}},
  };
}

}  // namespace hone::frontend
