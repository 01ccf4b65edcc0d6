// Products of matrices and of other tensors.

#include <algorithm>

#include "compiler/frontend/formulas/einsum.h"
#include "compiler/frontend/torch/operators.h"
#include "compiler/frontend/torch/operators/parts.h"

namespace hone::frontend::torch {
namespace {

using enum Op;

Value Product(AtenCall& call) { return MatrixProduct(call.Operand(0), call.Operand(1)); }

Value AddProduct(AtenCall& call) {
  const Term a = call.Operand(1);
  Term product =
      call.op() == "addr" ? a.Unsqueeze(1) * call.Operand(2) : MatrixProduct(a, call.Operand(2));
  if (call.op() == "addbmm") product = product.Reduce(kSum, {0});
  if (call.Float("alpha", 1) != 1) product = product * call.Operand("alpha");
  // A factor of 0 drops even a NaN.
  if (call.Float("beta", 1) == 0) return product;
  return product +
         (call.Float("beta", 1) == 1 ? call.Operand(0) : call.Operand(0) * call.Operand("beta"));
}

Value Einsum(AtenCall& call) {
  Values factors;
  for (const Term& factor : call.Tensors(call["tensors"]))
    factors.push_back(Must(factor.Cast(call.work_type())));
  return EinsteinSum(call, call.Text("equation"), factors);
}

// Sums over pairs of axes, and leaves the others in order.
Term Contracted(const Term& a, const Term& b, const Ints& of_a, const Ints& of_b) {
  Sizes shape;
  const auto matrix = [&](const Term& x, const Ints& given) {
    const Ints summed = Must(ResolveAxes(given, RankOf(x)));
    Ints order = FirstIntegers(RankOf(x));
    std::erase_if(order, [&](int64_t axis) { return std::ranges::count(summed, axis) != 0; });
    const auto kept = std::ssize(order);
    order.insert(order.end(), summed.begin(), summed.end());
    const Sizes arranged = ShapeOf(x.Transpose(order));
    shape.insert(shape.end(), arranged.begin(), arranged.begin() + kept);
    return x.Transpose(order).Reshape(
        {arranged.Product(0, kept), arranged.Product(kept, RankOf(x))});
  };
  const Term rows = matrix(a, of_a);
  const Term columns = matrix(b, of_b);
  return rows.With(kDense, columns).Reshape(shape);
}

Value TensorDot(AtenCall& call) {
  const Ints of_a = Must(ResolveAxes(call.IntList("dims_self"), RankOf(call.self())));
  const Ints of_b = Must(ResolveAxes(call.IntList("dims_other"), RankOf(call.In("other"))));
  // A summed axis of 1 is broadcast.
  Sizes a = ShapeOf(call.self());
  Sizes b = ShapeOf(call.In("other"));
  for (size_t i = 0; i < of_a.size(); ++i) {
    if (a[of_a[i]] == 1) a[of_a[i]] = b[of_b.at(i)];
    if (b[of_b.at(i)] == 1) b[of_b[i]] = a[of_a[i]];
  }
  return Contracted(call.Operand(0).BroadcastTo(a), call.Operand(1).BroadcastTo(b), of_a, of_b);
}

Value Inner(AtenCall& call) {
  const Ints last = RankOf(call.self()) == 0 || RankOf(call.In("other")) == 0 ? Ints() : Ints{-1};
  return Contracted(call.Operand(0), call.Operand(1), last, last);
}

Value Bilinear(AtenCall& call) {
  const Term sums = call.Of(
      EinsteinSum(call, "...i,oij,...j->...o",
                  {Must(call.Operand(0)), Must(call.Operand("weight")), Must(call.Operand(1))}));
  return call.Has("bias") ? sums + call.Operand("bias") : sums;
}

Value Cross(AtenCall& call) {
  const Sizes shape = BroadcastShape({call.self(), call.In("other")});
  const int64_t axis = call.Axis(
      "dim", call.op() == "cross" ? std::ranges::find(shape, Size(3)) - shape.begin() : -1);
  const auto part = [&](int operand, int64_t place) {
    return call.Operand(operand).Part(axis, place % 3, 1);
  };
  std::vector<Term> parts;
  for (int64_t k = 1; k <= 3; ++k)
    parts.push_back(part(0, k) * part(1, k + 1) - part(0, k + 1) * part(1, k));
  return Concatenate(parts, axis);
}

}  // namespace

std::vector<AtenOperator> Products() {
  return {
      {"linear",
       [](AtenCall& call) -> Value {
         return Linear(call, call.self(), call["weight"], call["bias"]);
       },
       "weight bias"},
      {"matmul linalg_matmul mm bmm mv dot vdot", Product, "other mat2 vec tensor"},
      {"addmm addmv addbmm baddbmm addr", AddProduct,
       "mat1 mat2 mat vec batch1 batch2 vec1 vec2 beta alpha"},
      {"outer ger",
       [](AtenCall& call) -> Value { return call.Operand(0).Unsqueeze(1) * call.Operand(1); },
       "vec2"},
      {"linalg_vecdot",
       [](AtenCall& call) -> Value {
         return (call.Operand(0) * call.Operand(1)).Reduce(kSum, {call.Int("dim", -1)});
       },
       "y dim"},
      {"inner", Inner, "other"},
      {"tensordot", TensorDot, "other dims_self dims_other"},
      {"einsum", Einsum, "tensors path"},
      {"bilinear", Bilinear, "input2 weight bias"},
      {"cross linalg_cross", Cross, "other dim"},
  };
}

}  // namespace hone::frontend::torch
