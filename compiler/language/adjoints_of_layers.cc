#include <algorithm>
#include <array>
#include <vector>

#include "compiler/frontend/formulas/layer_parts.h"
#include "compiler/frontend/formulas/transposed_convolution.h"
#include "compiler/language/adjoints.h"
#include "support/status.h"

namespace hone::language {
namespace {

using enum Op;

frontend::ValueOr SoftmaxAdjoint(const AdjointCall& c) {
  frontend::NetworkWriter& w = c.writer;
  const frontend::TypedValue& y = c.results[0];
  const frontend::TypedValue& g = c.gradients[0];
  const Attributes along = {{"axis", c.call.attributes["axis"]}, {"keepdims", true}};
  if (c.call.op == kLogSoftmax) {
    return w.Call(kSubtract, {g, w.Call(kMultiply, {w.Call(kExp, {y}), w.Call(kSum, {g}, along)})});
  }
  return w.Call(kMultiply,
                {y, w.Call(kSubtract, {g, w.Call(kSum, {w.Call(kMultiply, {g, y})}, along)})});
}

// A convolution of the data with the gradient, in which the batch is summed over like channels.
frontend::ValueOr WeightAdjoint(frontend::NetworkWriter& w, const CallNode& call,
                                const frontend::TypedValue& x, const frontend::TypedValue& g,
                                const Shape& kernel) {
  const Attributes& attributes = call.attributes;
  const int64_t groups = attributes["groups"].AsInt();
  Ints swap = frontend::FirstIntegers(x.rank());
  std::swap(swap[0], swap[1]);
  Shape shape = x.shape();
  shape[0] = kernel[1];
  shape[1] = groups * x.shape()[0];
  const int64_t pixels = ElementCount(std::span(shape).subspan(2));
  const frontend::ValueOr data = w.Reshape(
      w.Transpose(w.Reshape(x, {x.shape()[0], groups, kernel[1], pixels}), {2, 1, 0, 3}), shape);
  frontend::ValueOr result = w.Call(call.op, {data, w.Transpose(g, swap)},
                                    {{"strides", attributes["dilation"]},
                                     {"dilation", attributes["strides"]},
                                     {"padding", attributes["padding"]},
                                     {"groups", groups}});
  for (int64_t axis = 2; axis < x.rank(); ++axis) result = w.Slice(result, axis, 0, kernel[axis]);
  return w.Transpose(result, swap);
}

}  // namespace

frontend::ValueOr NormalizationAdjoint(const AdjointCall& c, size_t operand) {
  if (c.call.op == kSoftmax || c.call.op == kLogSoftmax) return SoftmaxAdjoint(c);
  frontend::NetworkWriter& w = c.writer;
  const Attributes& attributes = c.call.attributes;
  const frontend::TypedValue& x = c.operands[0];
  const frontend::TypedValue& g = c.gradients[0];
  const int64_t axis = attributes["axis"].AsInt();
  const auto vector = [&](size_t i) {
    return w.AlongAxis(w.Cast(c.operands[i], x.dtype()), axis, x.rank());
  };
  const auto mean = [&](const frontend::ValueOr& value) {
    return w.Call(kMean, {value}, {{"axis", axis}, {"keepdims", true}});
  };
  const auto total = [&](const frontend::ValueOr& terms) {
    return w.Cast(w.Call(kSum, {terms}, {{"axis", axis}, {"exclude", true}}),
                  c.operands[operand].dtype());
  };
  const bool is_layer = c.call.op == kLayerNorm;
  const frontend::ValueOr centred = w.Call(kSubtract, {x, is_layer ? mean(x) : vector(3)});
  const frontend::ValueOr variance =
      is_layer ? mean(w.Call(kMultiply, {centred, centred})) : vector(4);
  const frontend::ValueOr inverse =
      w.Call(kRsqrt, {w.Call(kAdd, {variance, attributes["epsilon"].AsFloat()})});
  const frontend::ValueOr normal = w.Call(kMultiply, {centred, inverse});
  if (operand == 1 || operand == 2) {
    if (!attributes[operand == 1 ? "scale" : "center"].AsBool())
      return Filled(w, c.operands[operand].type, 0);
    return total(operand == 1 ? w.Call(kMultiply, {g, normal}) : g);
  }
  frontend::ValueOr direct = w.Call(
      kMultiply, {attributes["scale"].AsBool() ? w.Call(kMultiply, {g, vector(1)}) : g, inverse});
  const frontend::ValueOr along = w.Call(kMultiply, {direct, normal});
  if (is_layer)
    return w.Call(kSubtract, {w.Call(kSubtract, {direct, mean(direct)}),
                              w.Call(kMultiply, {normal, mean(along)})});
  if (operand == 0) return direct;
  // The mean and the variance are also results.
  const frontend::ValueOr terms =
      operand == 3 ? direct : w.Call(kMultiply, {along, w.Call(kMultiply, {inverse, 0.5})});
  return w.Call(kSubtract, {c.gradients[operand - 2], total(terms)});
}

frontend::ValueOr ProductAdjoint(const AdjointCall& c, size_t operand) {
  frontend::NetworkWriter& w = c.writer;
  const frontend::TypedValue& x = c.operands[operand];
  std::array<frontend::TypedValue, 2> matrices = {c.operands[0], c.operands[1]};
  std::array<bool, 2> transposed = {
      c.call.attributes["transpose_a"] == true,
      c.call.op == kDense || c.call.attributes["transpose_b"] == true};
  HONE_ASSIGN_OR_RETURN(frontend::TypedValue g, w.Cast(c.gradients[0], x.dtype()));
  for (const int side : {1, 0}) {  // A vector becomes a row on the left, and a column on the right.
    if (matrices[side].rank() != 1) continue;
    transposed[side] = false;
    HONE_ASSIGN_OR_RETURN(matrices[side], w.Call(kExpandDims, {matrices[side]}, {{"axis", side}}));
    HONE_ASSIGN_OR_RETURN(
        g, w.Call(kExpandDims, {g}, {{"axis", side == 1 ? g.rank() : g.rank() - 1}}));
  }
  HONE_ASSIGN_OR_RETURN(frontend::TypedValue other, w.Cast(matrices[1 - operand], x.dtype()));
  if (operand == 1 && x.rank() <= 2 &&
      !transposed[0]) {  // Shared weights sum over the batch in one product.
    const int64_t rows = ElementCount(std::span(g.shape()).first(g.rank() - 1));
    HONE_ASSIGN_OR_RETURN(g, w.Reshape(g, {rows, g.shape().back()}));
    HONE_ASSIGN_OR_RETURN(other, w.Reshape(other, {rows, other.shape().back()}));
  }
  // Of a b, they are g b' and a' g. An operand that is stored transposed gets the transpose of
  // that.
  const bool g_first = (operand == 0) != transposed[operand];
  const bool flips_other = transposed[0] == transposed[1];
  const frontend::ValueOr product =
      w.Call(kMatmul, {g_first ? g : other, g_first ? other : g},
             {{g_first ? "transpose_a" : "transpose_b", transposed[operand]},
              {g_first ? "transpose_b" : "transpose_a", flips_other}});
  return w.Reshape(frontend::SumTo(w, product, matrices[operand].shape()), x.shape());
}

frontend::ValueOr ConvolutionAdjoint(const AdjointCall& c, size_t operand) {
  frontend::NetworkWriter& w = c.writer;
  const Attributes& attributes = c.call.attributes;
  const DType type = c.operands[operand].dtype();
  const Attribute& out_layout =
      attributes[attributes["out_layout"].IsNone() ? "data_layout" : "out_layout"];
  const int64_t rank = c.operands[0].rank();
  HONE_ASSIGN_OR_RETURN(const Ints data_order,
                        frontend::StandardOrder(attributes["data_layout"], "NC", rank));
  HONE_ASSIGN_OR_RETURN(const Ints kernel_order,
                        frontend::StandardOrder(attributes["kernel_layout"], "OI", rank));
  HONE_ASSIGN_OR_RETURN(const Ints out_order, frontend::StandardOrder(out_layout, "NC", rank));
  HONE_ASSIGN_OR_RETURN(const frontend::TypedValue x,
                        w.Cast(w.Transpose(c.operands[0], data_order), type));
  HONE_ASSIGN_OR_RETURN(const frontend::TypedValue kernel,
                        w.Cast(w.Transpose(c.operands[1], kernel_order), type));
  HONE_ASSIGN_OR_RETURN(const frontend::TypedValue g,
                        w.Cast(w.Transpose(c.gradients[0], out_order), type));
  if (operand == 1)
    return w.Transpose(WeightAdjoint(w, c.call, x, g, kernel.shape()),
                       frontend::InversePermutation(kernel_order));
  return w.Transpose(frontend::TransposedConvolution(w, g, kernel, attributes["groups"].AsInt(),
                                                     frontend::AxesBackTo(x.shape(), attributes)),
                     frontend::InversePermutation(data_order));
}

}  // namespace hone::language
