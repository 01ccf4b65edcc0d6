// What ONNX Runtime's quantisers write beside the standard's operators. A QLinear operator is its
// float namesake between dequantising and quantising.

#include <bit>
#include <cstring>
#include <string_view>
#include <vector>

#include "compiler/frontend/formulas/quantized_terms.h"
#include "compiler/frontend/onnx/operators.h"
#include "compiler/frontend/onnx/operators/window.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;
using enum Op;

// A vector lies along the last axis.
Term Parameter(NodeWriter& node, int index) {
  if (!node.HasInput(index)) return node.Of(node.Scalar(DType::kInt32, 0));
  return node.input(index).sizes().Product() == 1 ? node.In(index).Reshape({}) : node.In(index);
}

// Of three inputs: the integers, their scale and their zero.
Term Real(NodeWriter& node, int first) {
  return Dequantize(node.In(first), Parameter(node, first + 1), Parameter(node, first + 2));
}

// In the type of its zero, or else of the first input.
Term Result(NodeWriter& node, const Term& real, int scale) {
  const DType type = node.input(node.HasInput(scale + 1) ? scale + 1 : 0).dtype();
  return Quantize(real, node.In(scale).Reshape({}), Parameter(node, scale + 1), type);
}

std::string_view Namesake(const NodeWriter& node) {
  constexpr std::string_view kPrefix = "QLinear";
  return std::string_view(node.op()).substr(node.op().find(kPrefix) + kPrefix.size());
}

ValueOr Unary(NodeWriter& node) {
  if (!node.Flag("channels_last")) return Result(node, node.As(Namesake(node), {Real(node, 0)}), 3);
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 3, kMaxRank));
  const int64_t last = node.input(0).rank() - 1;
  return Result(node, node.As(Namesake(node), {Real(node, 0).MoveAxis(last, 1)}).MoveAxis(1, last),
                3);
}

ValueOr Binary(NodeWriter& node) {
  return Result(node, node.As(Namesake(node), {Real(node, 0), Real(node, 3)}), 6);
}

ValueOr Where(NodeWriter& node) {
  return Result(node, node.In(0).Choose(Real(node, 1), Real(node, 4)), 7);
}

ValueOr Concat(NodeWriter& node) {
  if (node.input_count() % 3 != 2) return InvalidError("each part needs a scale and a zero point");
  std::vector<ValueOr> parts;
  for (int first = 2; first < node.input_count(); first += 3) parts.push_back(Real(node, first));
  return Result(node, node.As("Concat", parts), 0);
}

// Before opset 13, a softmax is over all axes from its own on.
ValueOr Softmax(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const int64_t axis, node.Axis(-1));
  const Sizes& shape = node.input(0).sizes();
  const Sizes rows = {shape.Product(0, axis), shape.Product(axis, node.input(0).rank())};
  const Term x = Real(node, 0);
  return Result(node,
                node.Int("opset", 13) < 13 ? x.Reshape(rows).Apply(kSoftmax).Reshape(shape)
                                           : x.Apply(kSoftmax, {{"axis", axis}}),
                3);
}

ValueOr QGemm(NodeWriter& node) {
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 2));
  HONE_RETURN_IF_ERROR(node.ExpectRank(3, 2));
  const bool transposes_b = node.Flag("transB");
  const Term b_zero = Parameter(node, 5);
  const bool is_by_row = transposes_b && b_zero.ok() && b_zero->rank() == 1;
  Term sums =
      node.In(0)
          .With(kSubtractZero, Parameter(node, 2))
          .With(kMatmul, node.In(3).With(kSubtractZero, is_by_row ? b_zero.Unsqueeze(1) : b_zero),
                {{"transpose_a", node.Flag("transA")}, {"transpose_b", transposes_b}});
  if (node.HasInput(6)) sums = sums + node.In(6);
  const Term real = sums.Cast(DType::kFloat32) *
                    (Parameter(node, 1) * Parameter(node, 4) * node.Float("alpha", 1));
  return node.HasInput(7) ? Result(node, real, 7) : real;
}

// The same bytes, four to an element.
ValueOr WeightWords(NodeWriter& node, int64_t rows, int64_t bytes_in_row) {
  const Array* constant = node.builder().ConstantOf(node.input(1).id);
  if (constant == nullptr) return UnsupportedError("a 'B' that is not an initializer");
  const Array bytes = *constant;
  if (bytes.type() != DType::kUInt8 || Size(bytes.size()) != Size(rows) * bytes_in_row) {
    return InvalidError("B must hold ", rows, " rows of ", bytes_in_row, " uint8 elements");
  }
  static_assert(std::endian::native == std::endian::little);
  Array words(DType::kUInt32, {rows, bytes_in_row / 4});
  std::memcpy(words.mutable_data(), bytes.data(), bytes.byte_size());
  return node.Constant(words);
}

// One for each block. As bytes they are packed like the weights.
Term BlockZeros(NodeWriter& node, int64_t rows, int64_t blocks, int64_t bits) {
  if (node.input(3).dtype() != DType::kUInt8) return node.In(3).Reshape({rows, blocks});
  const int64_t in_byte = 8 / bits;
  const Term place = Count(node, blocks);
  const Term bytes =
      node.In(3).Reshape({rows, CeilDiv(Size(blocks), in_byte)}).Take(1, place / in_byte);
  return bytes.With(kRightShift, (place.With(kMod, in_byte) * bits).Cast(DType::kUInt8))
      .With(kBitwiseAnd, (int64_t{1} << bits) - 1);
}

ValueOr MatMulNBits(NodeWriter& node) {
  if (node.HasInput(4)) return UnsupportedError("the input g_idx");
  HONE_ASSIGN_OR_RETURN(const int64_t depth, node.Positive("K"));
  HONE_ASSIGN_OR_RETURN(const int64_t rows, node.Positive("N"));
  HONE_ASSIGN_OR_RETURN(const int64_t block, node.Positive("block_size"));
  const int64_t bits = node.Int("bits", 4);
  if (block < 16 || !std::has_single_bit(static_cast<uint64_t>(block))) {
    return InvalidError("block_size must be a power of 2, and 16 or more");
  }
  const int64_t blocks = (depth + block - 1) / block;
  std::vector<NetworkWriter::Operand> parts = {WeightWords(node, rows, blocks * block * bits / 8),
                                               ValueOr(node.In(2).Reshape({rows, blocks}))};
  if (node.HasInput(3)) parts.emplace_back(ValueOr(BlockZeros(node, rows, blocks, bits)));
  const ValueOr weights = node.Call(kDequantizeBlocks, parts,
                                    {{"bits", bits}, {"block_size", block}, {"depth", depth}});
  const Term product = node.In(0).Cast(DType::kFloat32).With(kDense, weights);
  return (node.HasInput(5) ? product + node.In(5).Cast(DType::kFloat32) : product)
      .Cast(node.input(0).dtype());
}

}  // namespace

std::vector<OnnxOperator> OnnxMicrosoftQuantization() {
  const OnnxAttributeRule channels_last = {"channels_last", kInt};
  return {
      {"com.microsoft.MatMulNBits",
       MatMulNBits,
       3,
       6,
       {{"K", kInt},
        {"N", kInt},
        {"bits", kInt, "2 4 8"},
        {"block_size", kInt},
        {"accuracy_level", kInt}}},
      {"com.microsoft.QGemm", QGemm, 6, 9, {{"alpha", kFloat}, {"transA", kInt}, {"transB", kInt}}},
      {"com.microsoft.QLinearAdd", Binary, 2, 8},
      {"com.microsoft.QLinearAveragePool", Unary, 2, 5,
       WithWindow({{"ceil_mode", kInt}, {"count_include_pad", kInt}, channels_last})},
      {"com.microsoft.QLinearConcat", Concat, 5, OnnxOperator::kAnyNumber, {{"axis", kInt}}},
      {"com.microsoft.QLinearGlobalAveragePool", Unary, 5, 5, {channels_last}},
      {"com.microsoft.QLinearLeakyRelu", Unary, 2, 5, {{"alpha", kFloat}}},
      {"com.microsoft.QLinearMul", Binary, 2, 8},
      {"com.microsoft.QLinearSigmoid", Unary, 2, 5},
      {"com.microsoft.QLinearSoftmax", Softmax, 2, 5, {{"axis", kInt}, {"opset", kInt}}},
      {"com.microsoft.QLinearWhere", Where, 9},
  };
}

}  // namespace hone::frontend
