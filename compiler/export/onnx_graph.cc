#include "compiler/export/onnx_graph.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"

namespace hone::exporter {
namespace {

void Encode(const Attribute& value, onnx::AttributeProto& encoded) {
  if (const auto* list = value.As<Attribute::List>()) {
    encoded.set_type(onnx::AttributeProto::INTS);
    for (const Attribute& element : *list) encoded.add_ints(element.AsInt());
  } else if (const auto* text = value.As<std::string>()) {
    encoded.set_type(onnx::AttributeProto::STRING);
    encoded.set_s(*text);
  } else if (const auto* real = value.As<double>()) {
    encoded.set_type(onnx::AttributeProto::FLOAT);
    encoded.set_f(static_cast<float>(*real));
  } else {
    encoded.set_type(onnx::AttributeProto::INT);
    encoded.set_i(value.As<bool>() != nullptr ? static_cast<int64_t>(value.AsBool())
                                              : value.AsInt());
  }
}

}  // namespace

int OnnxTypeCode(DType type) {
  using enum DType;
  using onnx::TensorProto;
  const std::map<DType, int> codes = {
      {kBool, TensorProto::BOOL},         {kInt8, TensorProto::INT8},
      {kInt16, TensorProto::INT16},       {kInt32, TensorProto::INT32},
      {kInt64, TensorProto::INT64},       {kUInt8, TensorProto::UINT8},
      {kUInt16, TensorProto::UINT16},     {kUInt32, TensorProto::UINT32},
      {kUInt64, TensorProto::UINT64},     {kFloat16, TensorProto::FLOAT16},
      {kBFloat16, TensorProto::BFLOAT16}, {kFloat32, TensorProto::FLOAT},
      {kFloat64, TensorProto::DOUBLE}};
  return codes.at(type);
}

OnnxGraphWriter::OnnxGraphWriter(onnx::GraphProto& graph, const SymbolTable& symbols)
    : graph_(graph), symbols_(symbols) {
  for (const onnx::ValueInfoProto& input : graph.input()) names_.insert(input.name());
  for (const onnx::ValueInfoProto& output : graph.output()) names_.insert(output.name());
}

std::string OnnxGraphWriter::NewName(const std::string& stem) {
  std::string name = stem;
  for (size_t number = names_.size(); !names_.insert(name).second; ++number)
    name = absl::StrCat(stem, "_", number);
  return name;
}

std::string OnnxGraphWriter::Node(std::string_view op, const std::vector<std::string>& inputs,
                                  const Attributes& attributes) {
  onnx::NodeProto& node = *graph_.add_node();
  node.set_op_type(op);
  node.set_name(NewName(absl::StrCat(source_, source_.empty() ? "" : "/", op)));
  node.mutable_input()->Add(inputs.begin(), inputs.end());
  for (const auto& [name, value] : attributes) {
    onnx::AttributeProto& encoded = *node.add_attribute();
    encoded.set_name(name);
    Encode(value, encoded);
  }
  return AddOutput();
}

std::string OnnxGraphWriter::AddOutput() {
  onnx::NodeProto& node = *graph_.mutable_node()->rbegin();
  return *node.add_output() = NewName(node.name() + "_output");
}

void OnnxGraphWriter::Deliver(const std::string& value, const std::string& output) {
  if (value == output) return;
  Node("Identity", {value});
  graph_.mutable_node()->rbegin()->set_output(0, output);
}

std::string OnnxGraphWriter::Constant(const Array& array) {
  onnx::TensorProto& tensor = *graph_.add_initializer();
  tensor.set_name(NewName("constant"));
  tensor.set_data_type(OnnxTypeCode(array.type()));
  tensor.mutable_dims()->Add(array.shape().begin(), array.shape().end());
  tensor.set_raw_data(
      std::string_view(reinterpret_cast<const char*>(array.data()), array.byte_size()));
  return tensor.name();
}

std::string OnnxGraphWriter::Scalar(DType type, double value) {
  return Constant(Array::FromFloats(type, {}, {&value, 1}));
}

std::string OnnxGraphWriter::Cast(const std::string& x, DType type) {
  return Node("Cast", {x}, {{"to", OnnxTypeCode(type)}});
}

std::string OnnxGraphWriter::Transpose(const std::string& x, const Ints& axes) {
  return std::ranges::is_sorted(axes) ? x : Node("Transpose", {x}, {{"perm", axes}});
}

std::string OnnxGraphWriter::Reshape(const std::string& x, const Sizes& shape) {
  return Node("Reshape", {x, SizeVector(shape)}, {{"allowzero", 1}});
}

std::string OnnxGraphWriter::SizeVector(const Sizes& sizes) {
  if (sizes.IsFixed())
    return Constant(Array::FromInts(DType::kInt64, {std::ssize(sizes)}, sizes.values()));
  std::vector<std::string> parts;
  for (const Size& size : sizes) parts.push_back(Formula(size));
  return parts.size() == 1 ? parts[0] : Node("Concat", parts, {{"axis", 0}});
}

std::string OnnxGraphWriter::SizeScalar(const Size& size) {
  if (!size.IsFixed()) return Reshape(Formula(size), {});
  return Constant(Array::FromInts(DType::kInt64, {}, Ints{size.value()}));
}

std::string OnnxGraphWriter::FloorDivide(const std::string& a, const std::string& b) {
  return Node("Div", {Node("Sub", {a, Node("Mod", {a, b})}), b});
}

std::string OnnxGraphWriter::Formula(const Expr& size) {
  if (const auto found = formulas_.find(size); found != formulas_.end()) return found->second;
  std::string name = WriteFormula(size);
  return formulas_[size] = std::move(name);
}

std::string OnnxGraphWriter::WriteFormula(const Expr& size) {
  using enum ExprKind;
  if (size.Is(kInt)) return Constant(Array::FromInts(size.type(), {1}, Ints{size.int_value()}));
  if (size.Is(kSymbol)) {
    const SymbolSource& source = symbols_.sources[size.id()];
    if (source.kind == SymbolSource::Kind::kFormula) return Formula(source.formula);
    const std::string input = graph_.input(source.input).name();
    if (source.kind == SymbolSource::Kind::kDimension)
      return Node("Shape", {input}, {{"start", source.place}, {"end", source.place + 1}});
    return Node("Gather", {Reshape(Cast(input, DType::kInt64), {-1}), SizeVector({source.place})});
  }
  std::vector<std::string> x;
  for (const Expr& operand : size.operands()) x.push_back(Formula(operand));
  if (size.Is(kCast)) return Cast(x[0], size.type());
  if (size.Is(kNotEqual)) return Node("Not", {Node("Equal", x)});
  if (size.Is(kFloorDiv) || size.Is(kFloorMod)) {
    // A size that is divided by 0 is 0.
    const std::string is_zero = Node("Equal", {x[1], Formula(0)});
    const std::string divisor =
        size[1].Is(kInt) ? x[1] : Node("Where", {is_zero, Formula(1), x[1]});
    const std::string result =
        size.Is(kFloorDiv) ? FloorDivide(x[0], divisor) : Node("Mod", {x[0], divisor});
    return size[1].Is(kInt) ? result : Node("Where", {is_zero, x[1], result});
  }
  const std::map<ExprKind, std::string_view> names = {
      {kAdd, "Add"},     {kSub, "Sub"}, {kMul, "Mul"},   {kNeg, "Neg"},
      {kMin, "Min"},     {kMax, "Max"}, {kLess, "Less"}, {kLessEqual, "LessOrEqual"},
      {kEqual, "Equal"}, {kAnd, "And"}, {kOr, "Or"},     {kNot, "Not"},
      {kSelect, "Where"}};
  return Node(names.at(size.kind()), x);
}

}  // namespace hone::exporter
