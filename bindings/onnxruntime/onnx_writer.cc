#include "bindings/onnxruntime/onnx_writer.h"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

namespace hone::provider {
namespace {

// The numbers of the fields, from onnx.proto.
namespace model {
constexpr int kIrVersion = 1, kGraph = 7, kOpset = 8;
}
namespace graph {
constexpr int kNode = 1, kInitializer = 5, kInput = 11, kOutput = 12;
}
namespace node {
constexpr int kInput = 1, kOutput = 2, kName = 3, kOperator = 4, kAttribute = 5, kDomain = 7;
}
namespace attribute {
constexpr int kName = 1, kFloat = 2, kInt = 3, kString = 4, kTensor = 5, kFloats = 7, kInts = 8,
              kStrings = 9, kType = 20;
}
namespace tensor {
constexpr int kDims = 1, kType = 2, kName = 8, kRawData = 9, kExternalData = 13, kLocation = 14;
}
// Of the small messages: a key and value, a name and type, a type and shape, a size or symbol.
constexpr int kFirst = 1, kSecond = 2;

constexpr const char* kWeightsFile = "weights.bin";

class Message {
 public:
  Message& Add(int field, int64_t value) {
    AddVarint(field << 3);
    AddVarint(value);
    return *this;
  }
  Message& Add(int field, float value) {
    AddVarint(field << 3 | 5);
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof(value));
    return *this;
  }
  Message& Add(int field, std::string_view bytes) {
    AddVarint(field << 3 | 2);
    AddVarint(bytes.size());
    bytes_ += bytes;
    return *this;
  }
  Message& Add(int field, const Message& inner) { return Add(field, inner.bytes_); }

  const std::string& bytes() const { return bytes_; }

 private:
  void AddVarint(uint64_t value) {
    for (; value >= 0x80; value >>= 7U) bytes_ += static_cast<char>(value | 0x80U);
    bytes_ += static_cast<char>(value);
  }

  std::string bytes_;
};

// With `weights`, a large tensor's elements go there.
Message EncodeTensor(Ort::ConstValue value, std::ofstream* weights = nullptr) {
  constexpr size_t kLarge = 1024;
  constexpr int64_t kAlignment = 64;
  const Ort::TensorTypeAndShapeInfo type = value.GetTensorTypeAndShapeInfo();
  Message message;
  for (const int64_t size : type.GetShape()) message.Add(tensor::kDims, size);
  message.Add(tensor::kType, int64_t{type.GetElementType()});
  if (!HoneHasType(type.GetElementType())) return message;  // hone will name the node.
  const std::string_view bytes(static_cast<const char*>(value.GetTensorRawData()),
                               value.GetTensorSizeInBytes());
  if (weights == nullptr || bytes.size() < kLarge) return message.Add(tensor::kRawData, bytes);

  const int64_t offset = weights->tellp();
  *weights << bytes << std::string(-bytes.size() % kAlignment, '\0');
  const auto add_entry = [&](std::string_view key, std::string_view text) {
    message.Add(tensor::kExternalData, Message().Add(kFirst, key).Add(kSecond, text));
  };
  add_entry("location", kWeightsFile);
  add_entry("offset", std::to_string(offset));
  add_entry("length", std::to_string(bytes.size()));
  return message.Add(tensor::kLocation, int64_t{1});
}

// The field of a value happens to be one more than its AttributeType.
Message Typed(int field) { return Message().Add(attribute::kType, int64_t{field - 1}); }

template <typename T>
Message EncodeOne(Ort::ConstOpAttr source, int field) {
  T value = {};
  Ort::ThrowOnError(source.GetValue(value));
  return Typed(field).Add(field, value);
}

template <typename T>
Message EncodeList(Ort::ConstOpAttr source, int field) {
  std::vector<T> values;
  Ort::ThrowOnError(source.GetValueArray(values));
  Message message = Typed(field);
  for (const T& value : values) message.Add(field, value);
  return message;
}

Message EncodeValue(Ort::ConstOpAttr source) {
  switch (source.GetType()) {
    case ORT_OP_ATTR_INT:
      return EncodeOne<int64_t>(source, attribute::kInt);
    case ORT_OP_ATTR_FLOAT:
      return EncodeOne<float>(source, attribute::kFloat);
    case ORT_OP_ATTR_STRING:
      return EncodeOne<std::string>(source, attribute::kString);
    case ORT_OP_ATTR_INTS:
      return EncodeList<int64_t>(source, attribute::kInts);
    case ORT_OP_ATTR_FLOATS:
      return EncodeList<float>(source, attribute::kFloats);
    case ORT_OP_ATTR_STRINGS:
      return EncodeList<std::string>(source, attribute::kStrings);
    case ORT_OP_ATTR_TENSOR: {
      Ort::Value value;
      Ort::ThrowOnError(source.GetTensorAttributeAsOrtValue(value));
      return Typed(attribute::kTensor).Add(attribute::kTensor, EncodeTensor(value.GetConst()));
    }
    default:
      Throw("cannot read the attribute '" + source.GetName() + "'");
  }
}

Message EncodeNode(Ort::ConstNode source, size_t place) {
  const auto name = [](Ort::ConstValueInfo value) { return value ? value.GetName() : ""; };
  Message message;
  for (const Ort::ConstValueInfo input : source.GetInputs()) message.Add(node::kInput, name(input));
  for (const Ort::ConstValueInfo output : source.GetOutputs())
    message.Add(node::kOutput, name(output));
  message.Add(node::kName, std::to_string(place) + ": " + source.GetName())
      .Add(node::kOperator, source.GetOperatorType())
      .Add(node::kDomain, source.GetDomain());
  // They come in no fixed order, and the cache knows a model by its bytes.
  std::vector<Ort::ConstOpAttr> attributes = source.GetAttributes();
  std::ranges::sort(attributes, {}, [](Ort::ConstOpAttr each) { return each.GetName(); });
  for (const Ort::ConstOpAttr each : attributes)
    message.Add(node::kAttribute, EncodeValue(each).Add(attribute::kName, each.GetName()));
  return message;
}

Message EncodeInput(Ort::ConstValueInfo input) {
  const Ort::ConstTensorTypeAndShapeInfo type = *TensorTypeOf(input);
  const std::vector<const char*> symbols = type.GetSymbolicDimensions();
  Message shape;
  for (size_t axis = 0; const int64_t size : type.GetShape()) {
    const char* symbol = symbols[axis++];
    Message dimension;
    if (size >= 0) dimension.Add(kFirst, size);
    if (size < 0 && symbol != nullptr && *symbol != '\0') dimension.Add(kSecond, symbol);
    shape.Add(kFirst, dimension);
  }
  const Message tensor = Message().Add(kFirst, int64_t{type.GetElementType()}).Add(kSecond, shape);
  return Message().Add(kFirst, input.GetName()).Add(kSecond, Message().Add(kFirst, tensor));
}

}  // namespace

void WriteOnnx(Ort::ConstGraph graph, const Division& division, const Part& part,
               const std::filesystem::path& path) {
  std::ofstream weights(path.parent_path() / kWeightsFile, std::ios::binary);
  Message body;
  // As in the model's file, since the order sways fusion, and so which records apply.
  std::vector<size_t> places = part.nodes;
  std::ranges::sort(places, {}, [&](size_t place) { return division.nodes()[place].GetId(); });
  for (const size_t place : places)
    body.Add(graph::kNode, EncodeNode(division.nodes()[place], place));
  for (const Ort::ConstValueInfo constant : part.constants) {
    Ort::ConstValue value;
    Ort::ThrowOnError(constant.GetInitializer(value));
    body.Add(graph::kInitializer,
             EncodeTensor(value, &weights).Add(tensor::kName, constant.GetName()));
  }
  for (const Ort::ConstValueInfo input : part.inputs) body.Add(graph::kInput, EncodeInput(input));
  for (const std::string& output : part.outputs)
    body.Add(graph::kOutput, Message().Add(kFirst, output));

  Message whole;
  whole.Add(model::kIrVersion, graph.GetOnnxIRVersion()).Add(model::kGraph, body);
  std::vector<Ort::OperatorSet> opsets = graph.GetOperatorSets();
  std::ranges::sort(opsets, {}, &Ort::OperatorSet::domain);
  for (const auto& [domain, version] : opsets)
    whole.Add(model::kOpset, Message().Add(kFirst, domain).Add(kSecond, version));
  if (!(std::ofstream(path, std::ios::binary) << whole.bytes() << std::flush) || !weights.flush())
    Throw("cannot write in " + path.parent_path().string() + "; set TMPDIR to a folder with room");
}

}  // namespace hone::provider
