// Between floats and integers, and products of integers. Their sums are exact, in int32.

#include "compiler/frontend/formulas/quantized_terms.h"
#include "compiler/frontend/onnx/narrow_types.h"
#include "compiler/frontend/onnx/operators.h"
#include "compiler/frontend/onnx/operators/window.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;
using enum Op;

// Input `index` has one element, or one for each place or each block along the node's axis.
Term Spread(NodeWriter& node, int index) {
  if (!node.HasInput(index)) return node.Of(node.Scalar(DType::kInt32, 0));
  if (node.input(index).sizes().Product() == 1) return node.In(index).Reshape({});
  const absl::StatusOr<int64_t> axis = node.Axis(1);
  if (!axis.ok()) return node.Of(axis.status());
  const int64_t block = node.Int("block_size", 0);
  if (block > 0 && node.input(index).rank() != node.input(0).rank())
    return node.Of(InvalidError("scales by block need the rank of its input"));
  if (block <= 0) return node.In(index).AlongAxis(*axis, node.input(0).rank());
  return node.In(index).LookUp(*axis, Count(node, node.input(0).sizes()[*axis]) / block,
                               "the block");
}

Term QuantizedAs(NodeWriter& node, DType type, bool is_narrow) {
  const DType scale_type = node.input(1).dtype();
  const absl::StatusOr<DType> precision =
      node.ElementType("precision", IsFloat(scale_type) ? scale_type : DType::kFloat64);
  if (!precision.ok()) return node.Of(precision.status());
  if (*precision == DType::kFloat32 && IsInteger(type) && ByteWidth(type) <= 2)
    return Quantize(node.In(0), Spread(node, 1), Spread(node, 2), type);
  const Term scaled = node.In(0).Cast(*precision) / Spread(node, 1).Cast(*precision);
  if (is_narrow && IsFloat(type)) return scaled + Spread(node, 2).Cast(*precision);
  return Quantized(scaled, Spread(node, 2), type);
}

ValueOr QuantizeLinear(NodeWriter& node) {
  const int64_t asked = node.Int("output_dtype", 0);
  const int64_t code = asked == 0 && node.HasInput(2) ? node.input(2).narrow : asked;
  if (const NarrowType* narrow = FindNarrowType(code)) {
    const Term wide = QuantizedAs(node, narrow->holder, /*is_narrow=*/true);
    return Narrowed(*narrow,
                    IsFloat(narrow->holder) ? wide : wide.Clamp(narrow->least, narrow->greatest),
                    node.Flag("saturate", true));
  }
  HONE_ASSIGN_OR_RETURN(
      const DType type,
      node.ElementType("output_dtype", node.HasInput(2) ? node.input(2).dtype() : DType::kUInt8));
  return QuantizedAs(node, type, /*is_narrow=*/false);
}

ValueOr DequantizeLinear(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const DType type, node.ElementType("output_dtype", node.input(1).dtype()));
  if (node.input(0).narrow == 0 || !IsFloat(node.input(0).dtype()))
    return Dequantize(node.In(0), Spread(node, 1), Spread(node, 2)).Cast(type);
  const auto real = [&](int index) { return Spread(node, index).Cast(DType::kFloat32); };
  return ((node.In(0) - real(2)) * real(1)).Cast(type);
}

ValueOr DynamicQuantizeLinear(NodeWriter& node) {
  const auto [integers, scale, zero] = QuantizeByRange(node.In(0));
  return node.Tuple({integers, scale, zero});
}

// A vector has an element for each of `axis`, counted from the end of the tensor that it meets.
Term Parameter(NodeWriter& node, int index, int64_t axis) {
  if (!node.HasInput(index)) return node.Of(node.Scalar(DType::kInt32, 0));
  if (node.input(index).sizes().Product() == 1) return node.In(index).Reshape({});
  return node.input(index).rank() == 1 ? node.In(index).AlongAxis(0, -axis) : node.In(index);
}

Term Centred(const Term& x, const Term& zero) { return x.With(kSubtractZero, zero); }

Term IntegerProduct(NodeWriter& node, int a_zero, int b, int b_zero) {
  return node.As("MatMul", {Centred(node.In(0), Parameter(node, a_zero, -2)),
                            Centred(node.In(b), Parameter(node, b_zero, -1))});
}

Term IntegerConvolution(NodeWriter& node, int x_zero, int w, int w_zero) {
  return node.As("Conv", {Centred(node.In(0), Parameter(node, x_zero, -1)),
                          Centred(node.In(w), Parameter(node, w_zero, -node.input(w).rank()))});
}

ValueOr MatMulInteger(NodeWriter& node) { return IntegerProduct(node, 2, 1, 3); }

ValueOr ConvInteger(NodeWriter& node) { return IntegerConvolution(node, 2, 1, 3); }

// The inputs are two triples of data, scale and zero, and then the result's scale and zero.
ValueOr Requantize(NodeWriter& node, const Term& sums, int64_t first_axis, int64_t second_axis) {
  const auto scale = [&](int index, int64_t axis) {
    return Parameter(node, index, axis).Cast(DType::kFloat32);
  };
  return Quantized(sums.Cast(DType::kFloat32) *
                       (scale(1, first_axis) * scale(4, second_axis) / scale(6, first_axis)),
                   Parameter(node, 7, first_axis), node.input(7).dtype());
}

ValueOr QLinearMatMul(NodeWriter& node) {
  return Requantize(node, IntegerProduct(node, 2, 3, 5), -2, -1);
}

ValueOr QLinearConv(NodeWriter& node) {
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 3, kMaxRank));
  const Term sums = IntegerConvolution(node, 2, 3, 5);
  return Requantize(node, node.HasInput(8) ? sums.With(kBiasAdd, node.In(8)) : sums, -1,
                    1 - node.input(0).rank());
}

Term ScaledSums(NodeWriter& node, const Term& sums, const Term& scale, int bias) {
  const Term result =
      (sums.Cast(DType::kFloat32) * scale.Cast(DType::kFloat32)).Cast(node.input(2).dtype());
  return node.HasInput(bias) ? result + node.In(bias) : result;
}

ValueOr MatMulIntegerToFloat(NodeWriter& node) {
  return ScaledSums(node, IntegerProduct(node, 4, 1, 5),
                    Parameter(node, 2, -2) * Parameter(node, 3, -1), 6);
}

ValueOr DynamicQuantizeMatMul(NodeWriter& node) {
  const auto [integers, scale, zero] = QuantizeByRange(node.In(0));
  const Term sums =
      node.As("MatMul", {Centred(integers, zero), Centred(node.In(1), Parameter(node, 3, -1))});
  return ScaledSums(node, sums, scale * Parameter(node, 2, -1), 4);
}

}  // namespace

std::vector<OnnxOperator> OnnxQuantization() {
  const std::vector<OnnxAttributeRule> linear = {{"axis", kInt},
                                                 {"block_size", kInt},
                                                 {"output_dtype", kInt},
                                                 {"precision", kInt},
                                                 {"saturate", kInt}};
  return {
      {"ConvInteger", ConvInteger, 2, 4, WithWindow({{"group", kInt}})},
      {"DequantizeLinear", DequantizeLinear, 2, 3, linear},
      {"DynamicQuantizeLinear", DynamicQuantizeLinear, 1, 1, {}, 3},
      {"MatMulInteger", MatMulInteger, 2, 4},
      {"QLinearConv", QLinearConv, 8, 9, WithWindow({{"group", kInt}})},
      {"QLinearMatMul", QLinearMatMul, 8},
      {"QuantizeLinear", QuantizeLinear, 2, 3, linear},
      {"com.microsoft.DequantizeLinear", DequantizeLinear, 2, 3, linear},
      {"com.microsoft.DynamicQuantizeMatMul", DynamicQuantizeMatMul, 3, 5},
      {"com.microsoft.MatMulIntegerToFloat", MatMulIntegerToFloat, 4, 7},
      {"com.microsoft.QuantizeLinear", QuantizeLinear, 2, 3, linear},
  };
}

}  // namespace hone::frontend
