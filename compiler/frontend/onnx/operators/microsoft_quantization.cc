// What ONNX Runtime's quantisers write beside the standard's operators. A QLinear operator is its
// float namesake between dequantising and quantising.

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>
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

ValueOr QLinearWhere(NodeWriter& node) {
  return Result(node, node.In(0).Choose(Real(node, 1), Real(node, 4)), 7);
}

ValueOr QLinearConcat(NodeWriter& node) {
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
ValueOr WeightWords(NodeWriter& node, const Array& bytes, int64_t rows, int64_t bytes_in_row) {
  if (bytes.type() != DType::kUInt8 || Size(bytes.size()) != Size(rows) * bytes_in_row) {
    return InvalidError("B must hold ", rows, " rows of ", bytes_in_row, " uint8 elements");
  }
  static_assert(std::endian::native == std::endian::little);
  Array words(DType::kUInt32, {rows, bytes_in_row / 4});
  std::memcpy(words.mutable_data(), bytes.data(), bytes.byte_size());
  return node.Constant(words);
}

// The elements of an initializer, even if it has been reshaped.
std::optional<Array> StoredElements(const NodeWriter& node, int index) {
  const Binding& binding = node.builder()[node.input(index).id];
  const Array* constant = node.builder().ConstantOf(
      binding.AsCall(kReshape) != nullptr ? binding.operands[0] : node.input(index).id);
  return constant != nullptr ? std::optional(*constant) : std::nullopt;
}

// The first `count` fields of each row of bytes, from the lowest bits.
Term Fields(const Term& bytes, int64_t bits, const Size& count) {
  if (!bytes.ok()) return bytes;
  const Term place = Count(bytes.writer(), count);
  return bytes.Take(bytes->rank() - 1, place / (8 / bits))
      .With(kRightShift, (place.With(kMod, 8 / bits) * bits).Cast(DType::kUInt8))
      .With(kBitwiseAnd, (int64_t{1} << bits) - 1);
}

// One for each block. As bytes they are packed like the weights.
Term BlockZeros(NodeWriter& node, int64_t rows, int64_t blocks, int64_t bits) {
  if (node.input(3).dtype() != DType::kUInt8) return node.In(3).Reshape({rows, blocks});
  return Fields(node.In(3).Reshape({rows, CeilDiv(Size(blocks), 8 / bits)}), bits, blocks);
}

// Level 4 lets the data be rounded to bytes, block by block.
ValueOr BlockedProduct(NodeWriter& node, const Term& x, int64_t rows, int64_t depth, int64_t block,
                       int64_t bits) {
  const std::optional<Array> bytes = StoredElements(node, 1);
  if (!bytes) return UnsupportedError("a 'B' that is not an initializer");
  const int64_t blocks = (depth + block - 1) / block;
  std::vector<NetworkWriter::Operand> parts = {
      WeightWords(node, *bytes, rows, blocks * block * bits / 8),
      ValueOr(node.In(2).Reshape({rows, blocks}))};
  if (node.HasInput(3)) parts.emplace_back(ValueOr(BlockZeros(node, rows, blocks, bits)));
  const Attributes attributes = {{"bits", bits}, {"block_size", block}, {"depth", depth}};
  if (node.Int("accuracy_level", 0) != 4 || depth % std::min<int64_t>(block, 32) != 0)
    return x.With(kDense, node.Call(kDequantizeBlocks, parts, attributes));
  parts.insert(parts.begin(), ValueOr(x));
  return node.Call(kDenseBlocks, parts, attributes);
}

// As words, an embedding equals the weights of a MatMulNBits that is tied to it.
Term GatherWords(NodeWriter& node, const Array& bytes, int64_t block, int64_t bits) {
  const Shape& shape = node.input(0).shape();
  const int64_t depth = shape[1] * 8 / bits;
  const Term places = node.In(1).Flatten();
  const auto gather = [&](const ValueOr& table) {
    return ValueOr(node.As("Gather", {table, places}, {{"axis", int64_t{0}}}));
  };
  std::vector<NetworkWriter::Operand> parts = {gather(WeightWords(node, bytes, shape[0], shape[1])),
                                               gather(node.In(2))};
  if (node.HasInput(3))
    parts.emplace_back(gather(BlockZeros(node, shape[0], (depth + block - 1) / block, bits)));
  Sizes result = node.input(1).sizes();
  result.emplace_back(depth);
  return node
      .Of(node.Call(kDequantizeBlocks, parts,
                    {{"bits", bits}, {"block_size", block}, {"depth", depth}}))
      .Reshape(result);
}

// g_idx names the block of each column.
Term ReorderedWeights(NodeWriter& node, int64_t rows, int64_t depth, int64_t block, int64_t bits) {
  const int64_t blocks = (depth + block - 1) / block;
  const auto by_column = [&](const Term& x) {
    return x.LookUp(1, node.In(4).Flatten().Part(0, 0, depth), "the block");
  };
  const Term integers = Fields(node.In(1).Reshape({rows, blocks * block * bits / 8}), bits, depth);
  return Dequantize(integers, by_column(node.In(2).Reshape({rows, blocks})),
                    node.HasInput(3) ? by_column(BlockZeros(node, rows, blocks, bits))
                                     : integers.Like(int64_t{1} << (bits - 1)));
}

// Bytes hold one field or several along the last axis, whose zero is mid-range unless it is given.
ValueOr GatherBlockQuantized(NodeWriter& node) {
  const TypedValue& data = node.input(0);
  HONE_RETURN_IF_ERROR(node.ExpectRank(2, data.rank()));
  HONE_RETURN_IF_ERROR(node.ExpectRank(3, data.rank()));
  HONE_ASSIGN_OR_RETURN(const int64_t gathered,
                        ResolveAxis(node.Int("gather_axis", 0), data.rank()));
  HONE_ASSIGN_OR_RETURN(const int64_t blocked,
                        ResolveAxis(node.Int("quantize_axis", 1), data.rank()));
  HONE_ASSIGN_OR_RETURN(const int64_t block, node.Positive("block_size", 128));
  const int64_t bits = node.Int("bits", 4);
  const bool is_packed = data.narrow == 0;
  if (is_packed && (data.dtype() != DType::kUInt8 || blocked != data.rank() - 1 || gathered != 0 ||
                    blocked == 0))
    return InvalidError("bytes must be gathered along the first axis, with blocks along the last");
  if (const std::optional<Array> bytes = StoredElements(node, 0);
      bytes && is_packed && data.rank() == 2 && data.shape()[1] > 0 && data.shape()[1] % 4 == 0)
    return GatherWords(node, *bytes, block, bits).Cast(node.input(2).dtype());
  const Size length = data.sizes()[blocked] * (is_packed ? 8 / bits : 1);
  const auto gather = [&](const Term& x) {
    return node.As("Gather", {x, node.In(1)}, {{"axis", gathered}});
  };
  const auto spread = [&](const Term& by_block) {
    const Term blocks = Count(node, length) / block;
    if (gathered == blocked) return gather(by_block.LookUp(blocked, blocks, "the block"));
    const int64_t moved = blocked > gathered ? node.input(1).rank() - 1 : 0;
    return gather(by_block).LookUp(blocked + moved, blocks, "the block");
  };
  const Term values = is_packed ? Fields(gather(node.In(0)), bits, length) : gather(node.In(0));
  Term zeros = values.Like(is_packed ? int64_t{1} << (bits - 1) : 0);
  if (node.HasInput(3))
    zeros = spread(is_packed ? Fields(node.In(3), bits, node.input(2).sizes().back()) : node.In(3));
  return ((values.Cast(DType::kFloat32) - zeros.Cast(DType::kFloat32)) *
          spread(node.In(2)).Cast(DType::kFloat32))
      .Cast(node.input(2).dtype());
}

ValueOr MatMulNBits(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const int64_t depth, node.Positive("K"));
  HONE_ASSIGN_OR_RETURN(const int64_t rows, node.Positive("N"));
  HONE_ASSIGN_OR_RETURN(const int64_t block, node.Positive("block_size"));
  const int64_t bits = node.Int("bits", 4);
  if (block < 16 || !std::has_single_bit(static_cast<uint64_t>(block))) {
    return InvalidError("block_size must be a power of 2, and 16 or more");
  }
  const Term x = node.In(0).Cast(DType::kFloat32);
  const Term product = node.HasInput(4)
                           ? x.With(kDense, ReorderedWeights(node, rows, depth, block, bits))
                           : node.Of(BlockedProduct(node, x, rows, depth, block, bits));
  return (node.HasInput(5) ? product + node.In(5).Cast(DType::kFloat32) : product)
      .Cast(node.input(0).dtype());
}

}  // namespace

std::vector<OnnxOperator> OnnxMicrosoftQuantization() {
  const OnnxAttributeRule channels_last = {"channels_last", kInt};
  return {
      {"com.microsoft.GatherBlockQuantized",
       GatherBlockQuantized,
       3,
       4,
       {{"bits", kInt, "2 4 8"},
        {"block_size", kInt},
        {"gather_axis", kInt},
        {"quantize_axis", kInt}}},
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
      {"com.microsoft.QLinearConcat", QLinearConcat, 5, OnnxOperator::kAnyNumber, {{"axis", kInt}}},
      {"com.microsoft.QLinearGlobalAveragePool", Unary, 5, 5, {channels_last}},
      {"com.microsoft.QLinearLeakyRelu", Unary, 2, 5, {{"alpha", kFloat}}},
      {"com.microsoft.QLinearMul", Binary, 2, 8},
      {"com.microsoft.QLinearSigmoid", Unary, 2, 5},
      {"com.microsoft.QLinearSoftmax", Softmax, 2, 5, {{"axis", kInt}, {"opset", kInt}}},
      {"com.microsoft.QLinearWhere", QLinearWhere, 9},
  };
}

}  // namespace hone::frontend
