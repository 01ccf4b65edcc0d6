#include "compiler/export/onnx_calls.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>

#include "compiler/ops/ops.h"
#include "support/status.h"

namespace hone::exporter {
namespace {

using enum Op;
using Name = absl::StatusOr<std::string>;

// Those that take the same operands in ONNX, and no attribute.
std::optional<std::string_view> PlainName(Op op) {
  const std::map<Op, std::string_view> names = {{kAdd, "Add"},
                                                {kSubtract, "Sub"},
                                                {kMultiply, "Mul"},
                                                {kDivide, "Div"},
                                                {kPower, "Pow"},
                                                {kMaximum, "Max"},
                                                {kMinimum, "Min"},
                                                {kEqual, "Equal"},
                                                {kLess, "Less"},
                                                {kLessEqual, "LessOrEqual"},
                                                {kGreater, "Greater"},
                                                {kGreaterEqual, "GreaterOrEqual"},
                                                {kLogicalAnd, "And"},
                                                {kLogicalOr, "Or"},
                                                {kLogicalXor, "Xor"},
                                                {kLogicalNot, "Not"},
                                                {kBitwiseAnd, "BitwiseAnd"},
                                                {kBitwiseOr, "BitwiseOr"},
                                                {kBitwiseXor, "BitwiseXor"},
                                                {kBitwiseNot, "BitwiseNot"},
                                                {kWhere, "Where"},
                                                {kCopy, "Identity"},
                                                {kNegative, "Neg"},
                                                {kAbs, "Abs"},
                                                {kSign, "Sign"},
                                                {kSqrt, "Sqrt"},
                                                {kExp, "Exp"},
                                                {kLog, "Log"},
                                                {kErf, "Erf"},
                                                {kSin, "Sin"},
                                                {kCos, "Cos"},
                                                {kAtan, "Atan"},
                                                {kTanh, "Tanh"},
                                                {kSigmoid, "Sigmoid"},
                                                {kFloor, "Floor"},
                                                {kCeil, "Ceil"},
                                                {kRoundEven, "Round"},
                                                {kIsNan, "IsNaN"},
                                                {kIsInf, "IsInf"},
                                                {kRelu, "Relu"}};
  const auto found = names.find(op);
  return found == names.end() ? std::nullopt : std::optional(found->second);
}

Ints AxesInOrder(int64_t rank) {
  Ints axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Ints Swapping(int64_t rank, int64_t a, int64_t b) {
  Ints axes = AxesInOrder(rank);
  std::swap(axes[a], axes[b]);
  return axes;
}

// The transposition between two layouts of the same letters.
Ints Between(std::string_view from, std::string_view to) {
  Ints axes;
  for (const char letter : to) axes.push_back(static_cast<int64_t>(from.find(letter)));
  return axes;
}

class CallWriter {
 public:
  CallWriter(OnnxGraphWriter& writer, const Function& function, const Binding& call,
             const std::vector<std::string>& operands)
      : w_(writer),
        function_(function),
        call_(call),
        op_(call.As<CallNode>()->op),
        attributes_(call.As<CallNode>()->attributes),
        x_(operands),
        type_(call.type.dtype()) {}

  Name Write() {
    if (op_ == kQuantize || op_ == kDequantize) return Quantization();
    switch (ops::FamilyOf(op_)) {
      case ops::OpFamily::kElementwise:
        return Elementwise();
      case ops::OpFamily::kReshape:
        return w_.Reshape(x_[0], call_.type.sizes());
      case ops::OpFamily::kMovement:
        return Movement();
      case ops::OpFamily::kGather:
      case ops::OpFamily::kRoutine:
      case ops::OpFamily::kCheck:
        return Indexing();
      case ops::OpFamily::kReduction:
        return Reduction();
      case ops::OpFamily::kNormalization:
        return Normalization();
      case ops::OpFamily::kProduct:
      case ops::OpFamily::kConvolution:
        return Product();
      case ops::OpFamily::kPool:
        return Pool();
      default:
        return Refusal();
    }
  }

 private:
  absl::Status Refusal() const {
    return UnsupportedError("this ", OpName(op_), " has no form in ONNX");
  }
  const Type& Operand(int k) const { return function_[call_.operands[k]].type; }
  int64_t axis() const { return attributes_["axis"].AsInt(); }
  std::string StandardLayout(std::string_view leading) const {
    return absl::StrCat(leading, std::string_view("DHW").substr(5 - call_.type.rank()));
  }

  Name Elementwise() {
    // ONNX Runtime's Where takes no booleans.
    if (op_ == kWhere && type_ == DType::kBool)
      return w_.Node(
          "Or", {w_.Node("And", {x_[0], x_[1]}), w_.Node("And", {w_.Node("Not", {x_[0]}), x_[2]})});
    if (const std::optional<std::string_view> name = PlainName(op_)) return w_.Node(*name, x_);
    const auto bound = [&](const char* name) {
      return w_.Scalar(type_, attributes_[name].AsFloat());
    };
    switch (op_) {
      case kNotEqual:
        return w_.Node("Not", {w_.Node("Equal", x_)});
      case kMod:
        return w_.Node("Mod", x_, {{"fmod", 1}});
      case kFloorMod:
        return IsFloat(type_) ? Name(Refusal()) : w_.Node("Mod", x_);
      case kFloorDivide:
        return IsFloat(type_) ? w_.Node("Floor", {w_.Node("Div", x_)})
                              : w_.FloorDivide(x_[0], x_[1]);
      case kRsqrt:
        return w_.Node("Reciprocal", {w_.Node("Sqrt", x_)});
      case kCast:
        return w_.Cast(x_[0], type_);
      case kClip:
        return w_.Node("Clip", {x_[0], bound("a_min"), bound("a_max")});
      case kLeakyRelu:
        return w_.Node("LeakyRelu", x_, {{"alpha", attributes_["alpha"]}});
      case kSubtractZero:
        return w_.Node("Sub", {w_.Cast(x_[0], type_), w_.Cast(x_[1], type_)});
      default:
        return Refusal();
    }
  }

  // ONNX wants the scale and the zero in one shape: a scalar, or a vector along one axis.
  Name Quantization() {
    const auto* scale = function_[call_.operands[1]].As<ConstantNode>();
    const ConstantNode none = {Array(DType::kFloat32, {})};
    const auto* zero = x_.size() > 2 ? function_[call_.operands[2]].As<ConstantNode>() : &none;
    if (scale == nullptr || zero == nullptr || Operand(0).sizes() != call_.type.sizes())
      return Refusal();
    const Array& wider = scale->value.size() >= zero->value.size() ? scale->value : zero->value;
    const int64_t count = wider.size();
    const auto place = std::ranges::find(wider.shape(), count);
    const auto fits = [&](const Array& a) { return a.size() == 1 || a.shape() == wider.shape(); };
    if (count > 1 && (place == wider.shape().end() || !fits(scale->value) || !fits(zero->value)))
      return Refusal();
    const auto spread = [&](const Array& given, DType type) {
      Array array(type, count == 1 ? Shape() : Shape{count});
      for (int64_t i = 0; i < count; ++i) array.SetFloat(i, given.GetFloat(i % given.size()));
      return w_.Constant(array);
    };
    const bool quantizes = op_ == kQuantize;
    const Attribute along =
        count == 1 ? Attribute() : call_.type.rank() - (wider.shape().end() - place);
    return w_.Node(quantizes ? "QuantizeLinear" : "DequantizeLinear",
                   {x_[0], spread(scale->value, DType::kFloat32),
                    spread(zero->value, quantizes ? type_ : Operand(0).dtype())},
                   {{"axis", along}});
  }

  std::string Slice() {
    const Sizes begins = attributes_["begin"].AsSizes();
    const Sizes steps = attributes_["strides"].AsSizes();
    Sizes ends;
    for (const Size& count : call_.type.sizes()) {
      // Going backwards, an end before the first element must not count from the last.
      const Size end = begins[ends.size()] + count * steps[ends.size()];
      ends.push_back((end + 1).IfPositive(end, -kMaxElements));
    }
    return w_.Node("Slice", {x_[0], w_.SizeVector(begins), w_.SizeVector(ends),
                             w_.SizeVector(AxesInOrder(call_.type.rank())), w_.SizeVector(steps)});
  }

  std::string Pad() {
    Sizes widths;
    for (const int side : {0, 1}) {
      for (const Attribute& pair : attributes_["pad_width"].AsList())
        widths.push_back(pair.AsSizes()[side]);
    }
    std::vector<std::string> inputs = {x_[0], w_.SizeVector(widths)};
    if (x_.size() > 1) inputs.push_back(w_.Cast(x_[1], type_));
    return w_.Node("Pad", inputs, {{"mode", attributes_["pad_mode"]}});
  }

  std::string Range(const Size& first, const Size& end) {
    return w_.Node("Range", {w_.SizeScalar(first), w_.SizeScalar(end), w_.SizeScalar(1)});
  }

  Name Movement() {
    switch (op_) {
      case kTranspose:
        return w_.Transpose(x_[0], attributes_["axes"].AsInts());
      case kStridedSlice:
        return Slice();
      case kConcatenate:
        return w_.Node("Concat", x_, {{"axis", axis()}});
      case kBroadcastTo:
        return w_.Node("Expand", {x_[0], w_.SizeVector(call_.type.sizes())});
      case kTile:
        return call_.type.rank() != Operand(0).rank() ||
                       std::ssize(attributes_["reps"].AsList()) != call_.type.rank()
                   ? Name(Refusal())
                   : w_.Node("Tile", {x_[0], w_.SizeVector(attributes_["reps"].AsSizes())});
      case kPad:
        return Pad();
      case kIota:
        return Range(0, call_.type.sizes()[0]);
      case kSizes:
        return w_.SizeVector(attributes_["values"].AsSizes());
      default:
        return Refusal();
    }
  }

  // ONNX's operators fail on an index that is out of range, as only mode "checked" does here.
  std::string Places(const Size& extent) {
    const std::string& mode = attributes_["mode"].AsString();
    std::string places =
        Operand(1).dtype() == DType::kInt64 ? x_[1] : w_.Cast(x_[1], DType::kInt64);
    if (mode == "checked") return places;
    if (mode == "wrap") return w_.Node("Mod", {places, w_.SizeScalar(extent)});
    return w_.Node(
        "Clip", {places, w_.SizeScalar(mode == "fast" ? -extent : 0), w_.SizeScalar(extent - 1)});
  }

  // Looking the values up in a list of the valid ones fails as the check does.
  std::string CheckRange() {
    const Size low = attributes_["low"].AsSize();
    const Size end = attributes_["end"].AsSize();
    const std::string place = w_.Node("Sub", {w_.Cast(x_[0], DType::kInt64), w_.SizeScalar(low)});
    const std::string is_below = w_.Node("Less", {place, w_.SizeScalar(0)});
    const std::string valid = w_.Node("Where", {is_below, w_.SizeScalar(end - low), place});
    return w_.Cast(w_.Node("Gather", {Range(low, end), valid}), type_);
  }

  Name Indexing() {
    if (op_ == kCheckAll) return x_[0];
    if (op_ == kCheckRange) return CheckRange();
    const Sizes& data = Operand(0).sizes();
    if (op_ == kTake && attributes_["axis"].IsNone())
      return w_.Node("Gather", {w_.Reshape(x_[0], {data.Product()}), Places(data.Product())});
    if (op_ == kGather || (op_ == kTake && attributes_["batch_dims"] == 0))
      return w_.Node(op_ == kTake ? "Gather" : "GatherElements", {x_[0], Places(data[axis()])},
                     {{"axis", axis()}});
    if (op_ == kScatter && attributes_["mode"] == "checked") {
      const Attribute& reduction = attributes_["reduction"];
      return w_.Node(
          "ScatterElements", {x_[0], Places(data[axis()]), x_[2]},
          {{"axis", axis()}, {"reduction", reduction == "update" ? Attribute() : reduction}});
    }
    if (op_ == kCumulativeSum && attributes_["product"] == false)
      return w_.Node("CumSum", {x_[0], w_.SizeScalar(axis())});
    if (op_ != kArgSort) return Refusal();
    w_.Node("TopK", {x_[0], w_.SizeVector({call_.type.sizes()[axis()]})},
            {{"axis", axis()}, {"largest", !attributes_["is_ascend"].AsBool()}});
    return w_.AddOutput();
  }

  Name Reduction() {
    const Ints axes = attributes_["axis"].AsInts();
    const auto reduce = [&](std::string_view name, const std::string& x) {
      return w_.Node(name, {x, w_.SizeVector(axes)},
                     {{"keepdims", attributes_["keepdims"]}, {"noop_with_empty_axes", 1}});
    };
    if (op_ == kArgMax || op_ == kArgMin) {
      if (axes.size() != 1) return Refusal();
      return w_.Cast(w_.Node(op_ == kArgMax ? "ArgMax" : "ArgMin", x_,
                             {{"axis", axes[0]},
                              {"keepdims", attributes_["keepdims"]},
                              {"select_last_index", attributes_["select_last_index"]}}),
                     type_);
    }
    if (op_ == kVariance) {
      if (attributes_["unbiased"].AsBool()) return Refusal();
      const std::string centred = w_.Node("Sub", x_);
      return reduce("ReduceMean", w_.Node("Mul", {centred, centred}));
    }
    const std::map<Op, std::string_view> names = {
        {kSum, "ReduceSum"},   {kMean, "ReduceMean"}, {kMax, "ReduceMax"}, {kMin, "ReduceMin"},
        {kProd, "ReduceProd"}, {kAll, "ReduceMin"},   {kAny, "ReduceMax"}};
    return reduce(names.at(op_), x_[0]);
  }

  Name Normalization() {
    if (op_ == kSoftmax || op_ == kLogSoftmax)
      return w_.Node(op_ == kSoftmax ? "Softmax" : "LogSoftmax", x_, {{"axis", axis()}});
    if (op_ != kLayerNorm) return Refusal();
    const Ints swap = Swapping(call_.type.rank(), axis(), call_.type.rank() - 1);
    std::vector<std::string> inputs = {w_.Transpose(x_[0], swap), x_[1]};
    if (!attributes_["scale"].AsBool())
      inputs[1] = w_.Node("Expand", {w_.Scalar(type_, 1), w_.SizeVector(Operand(1).sizes())});
    if (attributes_["center"].AsBool()) inputs.push_back(x_[2]);
    return w_.Transpose(
        w_.Node("LayerNormalization", inputs, {{"epsilon", attributes_["epsilon"]}}), swap);
  }

  Name Product() {
    const auto factor = [&](int k) {
      return Operand(k).dtype() == type_ ? x_[k] : w_.Cast(x_[k], type_);
    };
    if (op_ == kMatmul) {
      const auto turned = [&](int k, const char* flag) {
        const int64_t rank = Operand(k).rank();
        return attributes_[flag].AsBool() && rank > 1
                   ? w_.Transpose(factor(k), Swapping(rank, rank - 2, rank - 1))
                   : factor(k);
      };
      return w_.Node("MatMul", {turned(0, "transpose_a"), turned(1, "transpose_b")});
    }
    if (ops::FamilyOf(op_) != ops::OpFamily::kConvolution || !IsFloat(type_) ||
        attributes_.HasSymbols())
      return Refusal();
    const std::string standard = StandardLayout("NC");
    const std::string& layout = attributes_["data_layout"].AsString();
    std::vector<std::string> inputs = x_;
    inputs[0] = w_.Transpose(factor(0), Between(layout, standard));
    inputs[1] = w_.Transpose(
        factor(1), Between(attributes_["kernel_layout"].AsString(), StandardLayout("OI")));
    const std::string result = w_.Node("Conv", inputs,
                                       {{"strides", attributes_["strides"]},
                                        {"pads", attributes_["padding"]},
                                        {"dilations", attributes_["dilation"]},
                                        {"group", attributes_["groups"]}});
    const Attribute& out = attributes_["out_layout"];
    return w_.Transpose(result, Between(standard, out.IsNone() ? layout : out.AsString()));
  }

  Name Pool() {
    if (attributes_["pool_size"].IsNone() || attributes_.HasSymbols()) return Refusal();
    const std::string standard = StandardLayout("NC");
    const std::string& layout = attributes_["layout"].AsString();
    const bool averages = !attributes_["count_include_pad"].IsNone();
    const std::string result = w_.Node(averages ? "AveragePool" : "MaxPool",
                                       {w_.Transpose(x_[0], Between(layout, standard))},
                                       {{"kernel_shape", attributes_["pool_size"]},
                                        {"strides", attributes_["strides"]},
                                        {"pads", attributes_["padding"]},
                                        {"dilations", attributes_["dilation"]},
                                        {"ceil_mode", attributes_["ceil_mode"]},
                                        {"count_include_pad", attributes_["count_include_pad"]}});
    return w_.Transpose(result, Between(standard, layout));
  }

  OnnxGraphWriter& w_;
  const Function& function_;
  const Binding& call_;
  Op op_;
  const Attributes& attributes_;
  const std::vector<std::string>& x_;  // The operands' names.
  DType type_;                         // The result's.
};

}  // namespace

absl::StatusOr<std::string> WriteOnnxCall(OnnxGraphWriter& writer, const Function& function,
                                          const Binding& call,
                                          const std::vector<std::string>& operands) {
  return CallWriter(writer, function, call, operands).Write();
}

}  // namespace hone::exporter
