// Matrix products.

#include <vector>

#include "compiler/frontend/network_writer.h"
#include "compiler/frontend/onnx/node_writer.h"
#include "compiler/frontend/onnx/operators.h"
#include "compiler/graph/op.h"
#include "compiler/tensor/array.h"
#include "support/status.h"

namespace hone {
namespace {

using enum OnnxAttributeRule::Kind;

ValueOr Scaled(NodeWriter& node, const ValueOr& x, double factor) {
  return factor == 1 ? x : node.Call(Op::kMultiply, {x, factor});
}

ValueOr Gemm(NodeWriter& node) {
  const TypedValue& b = node.input(1);
  if (node.input(0).rank() != 2 || b.rank() != 2)
    return InvalidError("its factors must be matrices");
  const ValueOr a = node.Flag("transA") ? node.Transpose(node.input(0), {1, 0}) : node.input(0);
  const Op op = node.Flag("transB") ? Op::kDense : Op::kMatmul;
  HONE_ASSIGN_OR_RETURN(TypedValue product,
                        Scaled(node, node.Call(op, {a, b}), node.Float("alpha", 1)));
  const double beta = node.Float("beta", 1);
  if (!node.HasInput(2) || beta == 0) return product;
  HONE_ASSIGN_OR_RETURN(TypedValue sum,
                        node.Call(Op::kAdd, {product, Scaled(node, node.input(2), beta)}));
  if (sum.shape() != product.shape()) {
    return InvalidError("cannot broadcast ", ListText(node.input(2).shape()), " to ",
                        ListText(product.shape()));
  }
  return sum;
}

// A vector stands for a row on the left and a column on the right, and leaves no axis behind.
ValueOr MatMul(NodeWriter& node) {
  const TypedValue& a = node.input(0);
  const TypedValue& b = node.input(1);
  const ValueOr left = a.rank() == 1 ? node.Reshape(a, {1, a.shape()[0]}) : a;
  const ValueOr right = b.rank() == 1 ? node.Reshape(b, {b.shape()[0], 1}) : b;
  HONE_ASSIGN_OR_RETURN(const TypedValue product, node.Call(Op::kMatmul, {left, right}));
  Shape shape = product.shape();
  if (a.rank() == 1) shape.erase(shape.end() - 2);
  if (b.rank() == 1) shape.pop_back();
  return node.Reshape(product, shape);
}

}  // namespace

std::vector<OnnxOperator> OnnxProducts() {
  return {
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
      {"MatMul", MatMul, 2},
  };
}

}  // namespace hone
