// With zero points a and b,
//
//   sum (x - a)(w - b) = sum x w - a sum (w - b) - b sum x.
//
// For constant weights the second sum is a constant, and b is mostly 0.
#include "compiler/passes/integers/integer_products.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/passes/call_writer.h"
#include "compiler/passes/rewriting.h"
#include "support/status.h"

namespace hone::passes {
namespace {

// More terms than this may overflow int32, where floats would not.
constexpr int64_t kLongestSum = ((int64_t{1} << 31) - 1) / (int64_t{255} * 255);

// scale * (bytes - zero).
struct Quantized {
  ValueId bytes;
  std::optional<ValueId> scale;
  std::optional<ValueId> zero;  // Within the bytes' range. Absent if it is known to be 0.
};

bool AllOf(const Array& array, absl::FunctionRef<bool(double)> holds) {
  for (int64_t i = array.size(); i-- > 0;) {
    if (!holds(array.GetFloat(i))) return false;
  }
  return true;
}

std::optional<Quantized> MatchQuantized(const ops::GraphBuilder& builder, ValueId value) {
  const Binding& binding = builder[value];
  const bool has_scale = binding.AsCall(Op::kDequantize) != nullptr;
  if (!has_scale && binding.AsCall(Op::kSubtractZero) == nullptr) return std::nullopt;
  Quantized found{binding.operands[0]};
  const Type& type = builder[found.bytes].type;
  if (ByteWidth(type.dtype()) != 1 || type.sizes() != binding.type.sizes()) return std::nullopt;
  if (has_scale) found.scale = binding.operands[1];
  if (has_scale && binding.operands.size() == 2) return found;

  ValueId zero = binding.operands.back();
  if (const Array* known = builder.ConstantOf(zero)) {
    const auto fits = [&](double z) {
      return z == std::floor(z) && z >= static_cast<double>(Lowest(type.dtype()).int_value()) &&
             z <= static_cast<double>(Highest(type.dtype()).int_value());
    };
    if (!AllOf(*known, fits)) return std::nullopt;
    if (AllOf(*known, [](double z) { return z == 0; })) return found;
  } else {
    if (has_scale && builder[zero].AsCall(Op::kCast) != nullptr) zero = builder[zero].operands[0];
    if (builder[zero].type.dtype() != type.dtype()) return std::nullopt;
  }
  found.zero = zero;
  return found;
}

// How the axes of a product's or a convolution's operands reach its result.
class Geometry {
 public:
  Geometry(const ops::GraphBuilder& builder, const Binding& call)
      : call_(call),
        attributes_(call.As<CallNode>()->attributes),
        shapes_{builder[call.operands[0]].type.sizes(), builder[call.operands[1]].type.sizes()} {}

  bool is_convolution() const { return IsCallOf(call_, ops::OpFamily::kConvolution); }
  bool is_grouped() const { return is_convolution() && attributes_["groups"].AsInt() != 1; }
  bool has_vector() const { return shapes_[0].size() < 2 || shapes_[1].size() < 2; }

  // For a convolution's data, all: its parameters may vary along none.
  Ints SummedAxes(int side) const {
    const auto rank = std::ssize(shapes_[side]);
    if (!is_convolution()) return {IsTransposed(side) == (side == 0) ? rank - 2 : rank - 1};
    Ints axes;
    for (int64_t axis = 0; axis < rank; ++axis) {
      if (side == 0 || attributes_["kernel_layout"].AsString()[axis] != 'O') axes.push_back(axis);
    }
    return axes;
  }

  Size Depth() const { return Permute(shapes_[1], SummedAxes(1)).Product(); }

  bool IsSameForAllTerms(const Sizes& parameter, int side) const {
    const Sizes aligned = WithRank(parameter, std::ssize(shapes_[side]));
    return Permute(aligned, SummedAxes(side)).Product() == 1;
  }

  // For such a parameter, the shape in which it broadcasts to the result.
  Sizes InResult(const Sizes& parameter, int side) const {
    if (parameter.Product() == 1) return {};
    if (is_convolution()) {
      const std::string& layout =
          attributes_[attributes_["out_layout"].IsNone() ? "data_layout" : "out_layout"].AsString();
      return VectorAlong(static_cast<int64_t>(layout.find('C')), call_.type.rank(),
                         parameter.Product());
    }
    Sizes shape = WithRank(parameter, std::ssize(shapes_[side]));
    if (IsTransposed(side)) std::swap(shape.back(), shape.end()[-2]);
    return shape;
  }

  // A convolution's padding, for each axis of its data.
  std::vector<Sizes> PadWidths() const {
    const Sizes padding = attributes_["padding"].AsSizes();
    const size_t rank = padding.size() / 2;
    std::vector<Sizes> widths;
    for (const char axis : attributes_["data_layout"].AsString()) {
      const size_t place = std::string_view("DHW").substr(3 - rank).find(axis);
      widths.push_back(place < rank ? Sizes{padding[place], padding[rank + place]} : Sizes{0, 0});
    }
    return widths;
  }

  // Of weights that give one channel.
  Shape OneFilter() const {
    Shape shape = shapes_[1].values();
    shape[attributes_["kernel_layout"].AsString().find('O')] = 1;
    return shape;
  }

 private:
  bool IsTransposed(int side) const {
    return attributes_[side == 0 ? "transpose_a" : "transpose_b"].AsBool();
  }

  const Binding& call_;
  const Attributes& attributes_;
  std::array<Sizes, 2> shapes_;
};

class ProductWriter {
 public:
  ProductWriter(ops::GraphBuilder& builder, const Binding& call)
      : w_(builder), geometry_(builder, call), product_(call) {
    attributes().Set("out_dtype", DType::kInt32);
  }

  bool CanTake(const Quantized& operand, int side) const {
    const auto is_shared = [&](const std::optional<ValueId>& parameter) {
      return !parameter || geometry_.IsSameForAllTerms(SizesOf(*parameter), side);
    };
    return !geometry_.has_vector() && is_shared(operand.scale) && is_shared(operand.zero) &&
           !(operand.scale && geometry_.Depth().IsAtLeast(kLongestSum + 1));
  }

  absl::StatusOr<ValueId> Write(const Quantized& x, const Quantized& weights) {
    const auto is_constant = [&](ValueId value) {
      return w_.builder().ConstantOf(value) != nullptr;
    };
    ValueId result = 0;
    if (is_constant(weights.bytes) && is_constant(weights.zero.value_or(weights.bytes))) {
      result = SumsWithWeights(x, weights);
    } else {  // Sums for the zero points would take kernels of their own.
      result = w_.Repeat(product_, {Narrowest(x), Narrowest(weights)});
    }
    if (!x.scale) return w_.Finish(result);
    const ValueId scale = w_(Op::kMultiply, {InResult(*x.scale, 0), InResult(*weights.scale, 1)});
    return w_.Finish(w_(Op::kMultiply, {w_.Cast(result, DType::kFloat32), scale}));
  }

 private:
  Attributes& attributes() { return std::get<CallNode>(product_.node).attributes; }
  Sizes SizesOf(ValueId value) const { return w_.builder()[value].type.sizes(); }
  ValueId Reshape(ValueId value, const Sizes& shape) {
    return w_.Keep(AddReshape(w_.builder(), value, shape), value);
  }
  ValueId InResult(ValueId value, int side) {
    return Reshape(value, geometry_.InResult(SizesOf(value), side));
  }
  ValueId Sum(ValueId value, int side) {
    return InResult(w_(Op::kSum, {w_.Cast(value, DType::kInt32)},
                       {{"axis", geometry_.SummedAxes(side)}, {"keepdims", true}}),
                    side);
  }

  // The difference from the zero, which fits 16 bits.
  ValueId Narrowest(const Quantized& operand) {
    if (!operand.zero) return operand.bytes;
    return w_(Op::kSubtract,
              {w_.Cast(operand.bytes, DType::kInt16), w_.Cast(*operand.zero, DType::kInt16)});
  }

  Quantized AsSigned(Quantized weights) {
    if (w_.TypeOf(weights.bytes) == DType::kInt8) return weights;
    ops::GraphBuilder& builder = w_.builder();
    const Array zero = weights.zero ? *builder.ConstantOf(*weights.zero) : Array(DType::kInt32, {});
    Array lowered(DType::kInt32, zero.shape());
    for (int64_t i = 0; i < zero.size(); ++i) lowered.SetFloat(i, zero.GetFloat(i) - 128);
    weights.bytes =
        w_.Cast(w_(Op::kAdd, {weights.bytes, builder.Scalar(DType::kUInt8, 128)}), DType::kInt8);
    weights.zero.reset();
    if (!AllOf(lowered, [](double z) { return z == 0; })) weights.zero = builder.Constant(lowered);
    return weights;
  }

  // A border of real zeros is one of zero points.
  ValueId PadWithZero(const Quantized& x) {
    if (!x.zero || !geometry_.is_convolution()) return x.bytes;
    const Sizes none(attributes()["padding"].AsList().size(), 0);
    if (attributes()["padding"].AsSizes() == none) return x.bytes;
    attributes().Set("padding", none);
    const std::optional<double> known = ScalarOf(w_.builder()[*x.zero]);
    const ValueId fill =
        known ? w_.builder().Scalar(w_.TypeOf(x.bytes), *known) : Reshape(*x.zero, {});
    return w_(Op::kPad, {x.bytes, fill}, {{"pad_width", geometry_.PadWidths()}});
  }

  // Of the data that meets each element of the result.
  ValueId DataSums(ValueId data) {
    if (!geometry_.is_convolution()) return Sum(data, 0);
    Array ones(DType::kInt8, geometry_.OneFilter());
    for (int64_t i = 0; i < ones.size(); ++i) ones.SetInt(i, 1);
    return w_.Repeat(product_, {data, w_.builder().Constant(ones)});
  }

  ValueId SumsWithWeights(const Quantized& x, Quantized weights) {
    weights = AsSigned(weights);
    const ValueId centred = Narrowest(weights);
    if (geometry_.is_grouped()) weights = {centred};
    const ValueId data = PadWithZero(x);
    // Before the product, whose epilogue then takes the corrections.
    std::vector<ValueId> excess;
    const auto times_zero = [&](ValueId sums, ValueId zero, int side) {
      excess.push_back(w_(Op::kMultiply, {sums, InResult(w_.Cast(zero, DType::kInt32), side)}));
    };
    if (x.zero) times_zero(Sum(centred, 1), *x.zero, 0);
    if (weights.zero) times_zero(DataSums(data), *weights.zero, 1);
    ValueId sums = w_.Repeat(product_, {data, weights.bytes});
    for (const ValueId term : excess) sums = w_(Op::kSubtract, {sums, term});
    return sums;
  }

  CallWriter w_;
  Geometry geometry_;
  Binding product_;
};

// For a product that cannot take bytes. Constant folding leaves a call alone that widens a
// product's operand, so a copy goes after those that it should evaluate.
ValueId WidenOperand(CallWriter& w, ValueId value, bool may_stay_narrow) {
  const Binding source = w.builder()[value];
  if (!WidensQuantized(source) || w.builder().ConstantOf(source.operands[0]) == nullptr)
    return value;
  // With a scale for each element, the bytes would save nothing.
  const bool is_smaller = w.builder()[source.operands[1]].type.sizes() != source.type.sizes();
  // Each product widens for itself.
  return may_stay_narrow && is_smaller ? w.Repeat(source, source.operands) : w(Op::kCopy, {value});
}

absl::StatusOr<ValueId> RewriteProduct(ops::GraphBuilder& builder, const Binding& binding,
                                       ValueId /*old*/) {
  const bool is_product = binding.AsCall(Op::kMatmul) != nullptr;
  if (!is_product && !IsCallOf(binding, ops::OpFamily::kConvolution)) return builder.Add(binding);
  const std::optional<Quantized> x = MatchQuantized(builder, binding.operands[0]);
  const std::optional<Quantized> weights = MatchQuantized(builder, binding.operands[1]);
  if (x && weights && x->scale.has_value() == weights->scale.has_value() &&
      binding.type.dtype() == (x->scale ? DType::kFloat32 : DType::kInt32)) {
    ProductWriter writer(builder, binding);
    if (writer.CanTake(*x, 0) && writer.CanTake(*weights, 1)) return writer.Write(*x, *weights);
  }
  CallWriter w(builder);
  const bool may_stay_narrow = is_product && IsFloat(binding.type.dtype());
  return w.Finish(w.Repeat(binding, {WidenOperand(w, binding.operands[0], false),
                                     WidenOperand(w, binding.operands[1], may_stay_narrow)}));
}

}  // namespace

absl::StatusOr<Function> UseIntegerProducts(const Function& function) {
  return ops::RewriteFunction(function, RewriteProduct);
}

}  // namespace hone::passes
