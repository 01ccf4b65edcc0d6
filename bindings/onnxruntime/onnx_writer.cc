#include "bindings/onnxruntime/onnx_writer.h"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "third_party/onnx.upb.h"
#include "upb/mem/arena.hpp"

namespace hone::provider {
namespace {

constexpr const char* kWeightsFile = "weights.bin";

// Messages only point at their strings, so those go in the arena too.
upb_StringView Copy(std::string_view text, upb_Arena* arena) {
  auto* copy = static_cast<char*>(upb_Arena_Malloc(arena, text.size()));
  if (copy == nullptr) Throw("out of memory");
  return {copy, text.copy(copy, text.size())};
}

// With `weights`, a large tensor's elements go there.
void SetTensor(onnx_TensorProto* tensor, Ort::ConstValue value, upb_Arena* arena,
               std::ofstream* weights = nullptr) {
  constexpr size_t kLarge = 1024;
  constexpr int64_t kAlignment = 64;
  const Ort::TensorTypeAndShapeInfo type = value.GetTensorTypeAndShapeInfo();
  for (const int64_t size : type.GetShape()) onnx_TensorProto_add_dims(tensor, size, arena);
  onnx_TensorProto_set_data_type(tensor, type.GetElementType());
  if (!HoneHasType(type.GetElementType())) return;  // hone will name the node.
  const std::string_view bytes(static_cast<const char*>(value.GetTensorRawData()),
                               value.GetTensorSizeInBytes());
  if (weights == nullptr || bytes.size() < kLarge)
    return onnx_TensorProto_set_raw_data(tensor, Copy(bytes, arena));

  const auto add_entry = [&](std::string_view key, std::string_view text) {
    auto* entry = onnx_TensorProto_add_external_data(tensor, arena);
    onnx_StringStringEntryProto_set_key(entry, Copy(key, arena));
    onnx_StringStringEntryProto_set_value(entry, Copy(text, arena));
  };
  add_entry("location", kWeightsFile);
  add_entry("offset", std::to_string(weights->tellp()));
  add_entry("length", std::to_string(bytes.size()));
  onnx_TensorProto_set_data_location(tensor, onnx_TensorProto_EXTERNAL);
  *weights << bytes << std::string(-bytes.size() % kAlignment, '\0');
}

template <typename T>
T One(Ort::ConstOpAttr source) {
  T value = {};
  Ort::ThrowOnError(source.GetValue(value));
  return value;
}

template <typename T>
std::vector<T> List(Ort::ConstOpAttr source) {
  std::vector<T> values;
  Ort::ThrowOnError(source.GetValueArray(values));
  return values;
}

// Gives the attribute's type.
int SetValue(onnx_AttributeProto* to, Ort::ConstOpAttr source, upb_Arena* arena) {
  switch (source.GetType()) {
    case ORT_OP_ATTR_INT:
      onnx_AttributeProto_set_i(to, One<int64_t>(source));
      return onnx_AttributeProto_INT;
    case ORT_OP_ATTR_FLOAT:
      onnx_AttributeProto_set_f(to, One<float>(source));
      return onnx_AttributeProto_FLOAT;
    case ORT_OP_ATTR_STRING:
      onnx_AttributeProto_set_s(to, Copy(One<std::string>(source), arena));
      return onnx_AttributeProto_STRING;
    case ORT_OP_ATTR_INTS:
      for (const int64_t item : List<int64_t>(source))
        onnx_AttributeProto_add_ints(to, item, arena);
      return onnx_AttributeProto_INTS;
    case ORT_OP_ATTR_FLOATS:
      for (const float item : List<float>(source)) onnx_AttributeProto_add_floats(to, item, arena);
      return onnx_AttributeProto_FLOATS;
    case ORT_OP_ATTR_STRINGS:
      for (const std::string& item : List<std::string>(source))
        onnx_AttributeProto_add_strings(to, Copy(item, arena), arena);
      return onnx_AttributeProto_STRINGS;
    case ORT_OP_ATTR_TENSOR: {
      Ort::Value value;
      Ort::ThrowOnError(source.GetTensorAttributeAsOrtValue(value));
      SetTensor(onnx_AttributeProto_mutable_t(to, arena), value.GetConst(), arena);
      return onnx_AttributeProto_TENSOR;
    }
    default:
      Throw("cannot read the attribute '" + source.GetName() + "'");
  }
}

void SetNode(onnx_NodeProto* node, Ort::ConstNode source, size_t place, upb_Arena* arena) {
  const auto name = [&](Ort::ConstValueInfo value) {
    return Copy(value ? value.GetName() : "", arena);
  };
  for (const auto input : source.GetInputs()) onnx_NodeProto_add_input(node, name(input), arena);
  for (const auto each : source.GetOutputs()) onnx_NodeProto_add_output(node, name(each), arena);
  onnx_NodeProto_set_name(node, Copy(std::to_string(place) + ": " + source.GetName(), arena));
  onnx_NodeProto_set_op_type(node, Copy(source.GetOperatorType(), arena));
  onnx_NodeProto_set_domain(node, Copy(source.GetDomain(), arena));
  // They come in no fixed order, and the cache knows a model by its bytes.
  std::vector<Ort::ConstOpAttr> attributes = source.GetAttributes();
  std::ranges::sort(attributes, {}, [](Ort::ConstOpAttr each) { return each.GetName(); });
  for (const Ort::ConstOpAttr each : attributes) {
    auto* attribute = onnx_NodeProto_add_attribute(node, arena);
    onnx_AttributeProto_set_name(attribute, Copy(each.GetName(), arena));
    onnx_AttributeProto_set_type(attribute, SetValue(attribute, each, arena));
  }
}

void SetInput(onnx_ValueInfoProto* input, Ort::ConstValueInfo source, upb_Arena* arena) {
  const Ort::ConstTensorTypeAndShapeInfo type = *TensorTypeOf(source);
  onnx_ValueInfoProto_set_name(input, Copy(source.GetName(), arena));
  auto* tensor =
      onnx_TypeProto_mutable_tensor_type(onnx_ValueInfoProto_mutable_type(input, arena), arena);
  onnx_TypeProto_Tensor_set_elem_type(tensor, type.GetElementType());
  auto* shape = onnx_TypeProto_Tensor_mutable_shape(tensor, arena);
  const std::vector<const char*> symbols = type.GetSymbolicDimensions();
  for (size_t axis = 0; const int64_t size : type.GetShape()) {
    const char* symbol = symbols[axis++];
    auto* dimension = onnx_TensorShapeProto_add_dim(shape, arena);
    if (size >= 0) onnx_TensorShapeProto_Dimension_set_dim_value(dimension, size);
    if (size < 0 && symbol != nullptr && *symbol != '\0')
      onnx_TensorShapeProto_Dimension_set_dim_param(dimension, Copy(symbol, arena));
  }
}

}  // namespace

void WriteOnnx(Ort::ConstGraph graph, const Division& division, const Part& part,
               const std::filesystem::path& path) {
  std::ofstream weights(path.parent_path() / kWeightsFile, std::ios::binary);
  const upb::Arena memory;
  upb_Arena* arena = memory.ptr();
  onnx_ModelProto* model = onnx_ModelProto_new(arena);
  onnx_ModelProto_set_ir_version(model, graph.GetOnnxIRVersion());
  std::vector<Ort::OperatorSet> opsets = graph.GetOperatorSets();
  std::ranges::sort(opsets, {}, &Ort::OperatorSet::domain);
  for (const auto& [domain, version] : opsets) {
    auto* opset = onnx_ModelProto_add_opset_import(model, arena);
    onnx_OperatorSetIdProto_set_domain(opset, Copy(domain, arena));
    onnx_OperatorSetIdProto_set_version(opset, version);
  }

  onnx_GraphProto* body = onnx_ModelProto_mutable_graph(model, arena);
  // As in the model's file, since the order sways fusion, and so which records apply.
  std::vector<size_t> places = part.nodes;
  std::ranges::sort(places, {}, [&](size_t place) { return division.nodes()[place].GetId(); });
  for (const size_t place : places)
    SetNode(onnx_GraphProto_add_node(body, arena), division.nodes()[place], place, arena);
  for (const Ort::ConstValueInfo constant : part.constants) {
    Ort::ConstValue value;
    Ort::ThrowOnError(constant.GetInitializer(value));
    onnx_TensorProto* tensor = onnx_GraphProto_add_initializer(body, arena);
    onnx_TensorProto_set_name(tensor, Copy(constant.GetName(), arena));
    SetTensor(tensor, value, arena, &weights);
  }
  for (const Ort::ConstValueInfo input : part.inputs)
    SetInput(onnx_GraphProto_add_input(body, arena), input, arena);
  for (const std::string& output : part.outputs)
    onnx_ValueInfoProto_set_name(onnx_GraphProto_add_output(body, arena), Copy(output, arena));

  size_t size = 0;
  const char* bytes = onnx_ModelProto_serialize(model, arena, &size);
  if (bytes == nullptr) Throw("out of memory");
  if (!(std::ofstream(path, std::ios::binary) << std::string_view(bytes, size) << std::flush) ||
      !weights.flush())
    Throw("cannot write in " + path.parent_path().string() + "; set TMPDIR to a folder with room");
}

}  // namespace hone::provider
