// From protobuf's messages to the structs of model.h.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "compiler/frontend/input_shapes.h"
#include "compiler/frontend/onnx/external_data.h"
#include "compiler/frontend/onnx/model.h"
#include "compiler/frontend/onnx/narrow_types.h"
#include "compiler/frontend/onnx/stored_tensors.h"
#include "compiler/graph/type.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/dtype.h"
#include "support/files.h"
#include "support/status.h"
#include "third_party/onnx.pb.h"

namespace hone::frontend {
namespace {

using onnx::TensorProto;

bool IsDefaultDomain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

// Narrow types are stored in the low bytes of a wider field, 16-bit floats as their bits.
template <typename Field>
absl::StatusOr<Array> DecodeElements(const Field& elements, DType type, const Shape& shape) {
  if (elements.size() != ElementCount(shape)) {
    return InvalidError("it has ", elements.size(), " elements, but its shape needs ",
                        ElementCount(shape));
  }
  Array array(type, shape);
  const int64_t width = ByteWidth(type);
  for (int i = 0; i < elements.size(); ++i) {
    std::memcpy(array.mutable_data() + i * width, &elements[i], width);
  }
  return array;
}

absl::StatusOr<Array> DecodeElements(const TensorProto& tensor, DType type, const Shape& shape) {
  switch (type) {
    case DType::kFloat32:
      return DecodeElements(tensor.float_data(), type, shape);
    case DType::kFloat64:
      return DecodeElements(tensor.double_data(), type, shape);
    case DType::kInt64:
      return DecodeElements(tensor.int64_data(), type, shape);
    case DType::kUInt32:
    case DType::kUInt64:
      return DecodeElements(tensor.uint64_data(), type, shape);
    default:
      return DecodeElements(tensor.int32_data(), type, shape);
  }
}

absl::StatusOr<FileContents> MapExternal(const TensorProto& tensor, int64_t size,
                                         ExternalData& external) {
  std::string location;
  int64_t offset = 0;
  int64_t length = size;
  for (const onnx::StringStringEntryProto& entry : tensor.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() != "offset" && entry.key() != "length") continue;
    int64_t& number = entry.key() == "offset" ? offset : length;
    if (!absl::SimpleAtoi(entry.value(), &number) || number < 0) {
      return InvalidError("its external data has the ", entry.key(), " '", entry.value(), "'");
    }
  }
  return external.Map(location, offset, length);
}

// Takes the bytes out of `tensor`, so that weights are in memory only once.
FileContents TakeRawData(TensorProto& tensor) {
  const std::shared_ptr<const std::string> bytes(tensor.release_raw_data());
  return {*bytes, bytes};
}

absl::StatusOr<Array> DecodeData(TensorProto& tensor, DType type, const Shape& shape,
                                 ExternalData& external) {
  const int64_t size = ElementCount(shape) * ByteWidth(type);
  FileContents raw;
  if (tensor.data_location() == TensorProto::EXTERNAL) {
    HONE_ASSIGN_OR_RETURN(raw, MapExternal(tensor, size, external));
  } else if (!tensor.raw_data().empty()) {
    raw = TakeRawData(tensor);
  } else {
    return DecodeElements(tensor, type, shape);
  }
  if (std::cmp_not_equal(raw.bytes.size(), size)) {
    return InvalidError("it has ", raw.bytes.size(), " bytes, but its shape needs ", size);
  }
  if (size > 0 && reinterpret_cast<uintptr_t>(raw.bytes.data()) % ByteWidth(type) == 0) {
    return Array(type, shape, raw.bytes.data(), raw.owner);
  }
  Array aligned(type, shape);
  std::ranges::copy(std::as_bytes(std::span(raw.bytes)), aligned.mutable_data());
  return aligned;
}

OnnxTensor DecodeTensor(TensorProto& tensor, ExternalData& external) {
  const NarrowType* narrow = FindNarrowType(tensor.data_type());
  HONE_ASSIGN_OR_RETURN(const DType type,
                        narrow != nullptr ? narrow->holder : DecodeOnnxType(tensor.data_type()));
  if (tensor.has_segment()) return UnsupportedError("a tensor stored in segments");
  const Shape shape(tensor.dims().begin(), tensor.dims().end());
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; }))
    return InvalidError("it has a negative dimension");
  HONE_RETURN_IF_ERROR(Type::Tensor(type, shape).Check());
  if (narrow != nullptr) {
    const int64_t per_byte = 8 / narrow->bits;
    const Shape packed = {(ElementCount(shape) + per_byte - 1) / per_byte};
    HONE_ASSIGN_OR_RETURN(const Array bytes, DecodeData(tensor, DType::kUInt8, packed, external));
    return Widen(*narrow, bytes, shape);
  }
  HONE_ASSIGN_OR_RETURN(Array array, DecodeData(tensor, type, shape, external));
  if (type != DType::kBool) return array;
  Array booleans(type, shape);  // A file may write true as any byte but 0.
  std::transform(array.data(), array.data() + array.size(), booleans.mutable_data(),
                 [](std::byte byte) { return std::min(byte, std::byte{1}); });
  return booleans;
}

int NarrowCodeOf(const TensorProto& tensor) {
  return FindNarrowType(tensor.data_type()) != nullptr ? tensor.data_type() : 0;
}

// Protobuf's parser bounds the depth of this recursion.
OnnxGraph DecodeGraph(onnx::GraphProto& proto, ExternalData& external);

OnnxTensor DecodeSparseTensor(onnx::SparseTensorProto& tensor, ExternalData& external) {
  constexpr int64_t kMostElements = int64_t{1} << 28U;
  HONE_RETURN_IF_ERROR(DecodeOnnxType(tensor.values().data_type()).status());
  HONE_ASSIGN_OR_RETURN(const Array values, DecodeTensor(*tensor.mutable_values(), external));
  HONE_ASSIGN_OR_RETURN(const Array indices, DecodeTensor(*tensor.mutable_indices(), external));
  const Shape shape(tensor.dims().begin(), tensor.dims().end());
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; }))
    return InvalidError("it has a negative dimension");
  HONE_RETURN_IF_ERROR(Type::Tensor(values.type(), shape).Check());
  if (ElementCount(shape) > kMostElements)
    return UnsupportedError("a sparse tensor of more than 2^28 elements");
  // An index is a place in the flattened tensor, or a row of coordinates.
  const Shape extents = indices.shape().size() == 1 ? Shape{ElementCount(shape)} : shape;
  if (indices.size() != values.size() * std::ssize(extents))
    return InvalidError("it needs an index for each value");
  Array dense(values.type(), shape);
  const int64_t width = ByteWidth(values.type());
  for (int64_t i = 0, next = 0; i < values.size(); ++i) {
    int64_t place = 0;
    for (const int64_t extent : extents) {
      const int64_t index = indices.GetInt(next++);
      if (index < 0 || index >= extent)
        return InvalidError("the index ", index, " is outside its shape");
      place = place * extent + index;
    }
    std::memcpy(dense.mutable_data() + place * width, values.data() + i * width, width);
  }
  return dense;
}

OnnxAttribute DecodeAttribute(onnx::AttributeProto& attribute, ExternalData& external) {
  const std::string& name = attribute.name();
  if (!attribute.ref_attr_name().empty()) return {name, {}, attribute.ref_attr_name()};
  switch (attribute.type()) {
    case onnx::AttributeProto::INT:
      return {name, attribute.i()};
    case onnx::AttributeProto::FLOAT:
      return {name, double{attribute.f()}};
    case onnx::AttributeProto::STRING:
      return {name, attribute.s()};
    case onnx::AttributeProto::INTS:
      return {name, std::vector<int64_t>(attribute.ints().begin(), attribute.ints().end())};
    case onnx::AttributeProto::FLOATS:
      return {name, std::vector<double>(attribute.floats().begin(), attribute.floats().end())};
    case onnx::AttributeProto::TENSOR:
      return {name, DecodeTensor(*attribute.mutable_t(), external), "",
              NarrowCodeOf(attribute.t())};
    case onnx::AttributeProto::SPARSE_TENSOR:
      return {name, DecodeSparseTensor(*attribute.mutable_sparse_tensor(), external)};
    case onnx::AttributeProto::STRINGS:
      return {name,
              std::vector<std::string>(attribute.strings().begin(), attribute.strings().end())};
    case onnx::AttributeProto::GRAPH:
      return {name,
              std::make_shared<const OnnxGraph>(DecodeGraph(*attribute.mutable_g(), external))};
    default:
      return {name, {}};
  }
}

std::string FullName(const std::string& domain, const std::string& name,
                     const std::string& overload) {
  return absl::StrCat(IsDefaultDomain(domain) ? "" : domain + ".", name,
                      overload.empty() ? "" : ":", overload);
}

OnnxNode DecodeNode(onnx::NodeProto& proto, ExternalData& external) {
  OnnxNode node = {
      .name = proto.name().empty() && proto.output_size() > 0 ? proto.output(0) : proto.name(),
      .op = FullName(proto.domain(), proto.op_type(), proto.overload()),
      .inputs = {proto.input().begin(), proto.input().end()},
      .outputs = {proto.output().begin(), proto.output().end()},
      .attributes = {},
  };
  for (onnx::AttributeProto& attribute : *proto.mutable_attribute()) {
    node.attributes.push_back(DecodeAttribute(attribute, external));
    if (const auto* graph = std::get_if<OnnxSubgraph>(&node.attributes.back().value))
      node.captures.insert(node.captures.end(), (*graph)->captures.begin(),
                           (*graph)->captures.end());
  }
  return node;
}

DeclaredDimension DecodeDimension(const onnx::TensorShapeProto::Dimension& dimension) {
  if (dimension.has_dim_value() && dimension.dim_value() >= 0) {
    return {.extent = dimension.dim_value()};
  }
  // Some exporters give all unknown dimensions one of these names, without meaning them equal.
  const std::string& symbol = dimension.dim_param();
  if (symbol == "?" || symbol == "None" || symbol == "-1") return {};
  return {.symbol = symbol};
}

OnnxInput DecodeInput(const onnx::ValueInfoProto& proto) {
  if (!proto.type().has_tensor_type()) {
    return {{proto.name(), std::nullopt}, UnsupportedError("an input that is not a dense tensor")};
  }
  const onnx::TypeProto::Tensor& tensor = proto.type().tensor_type();
  OnnxInput input = {{proto.name(), std::nullopt}, DecodeOnnxType(tensor.elem_type())};
  if (tensor.has_shape()) {
    std::vector<DeclaredDimension>& dimensions = input.declared.dimensions.emplace();
    for (const auto& dimension : tensor.shape().dim()) {
      dimensions.push_back(DecodeDimension(dimension));
    }
  }
  return input;
}

std::vector<std::string> FindCaptures(const OnnxGraph& graph) {
  std::set<std::string_view> names(graph.outputs.begin(), graph.outputs.end());
  for (const OnnxNode& node : graph.nodes) {
    names.insert(node.inputs.begin(), node.inputs.end());
    names.insert(node.captures.begin(), node.captures.end());
  }
  names.erase("");
  for (const OnnxInput& input : graph.inputs) names.erase(input.declared.name);
  for (const OnnxInitializer& initializer : graph.initializers) names.erase(initializer.name);
  for (const OnnxNode& node : graph.nodes) {
    for (const std::string& output : node.outputs) names.erase(output);
  }
  return {names.begin(), names.end()};
}

OnnxGraph DecodeGraph(onnx::GraphProto& proto, ExternalData& external) {
  OnnxGraph graph;
  for (TensorProto& tensor : *proto.mutable_initializer())
    graph.initializers.push_back(
        {tensor.name(), DecodeTensor(tensor, external), NarrowCodeOf(tensor)});
  for (onnx::SparseTensorProto& tensor : *proto.mutable_sparse_initializer())
    graph.initializers.push_back({tensor.values().name(), DecodeSparseTensor(tensor, external)});
  absl::flat_hash_map<std::string_view, OnnxInitializer*> initialized;
  for (OnnxInitializer& initializer : graph.initializers)
    initialized[initializer.name] = &initializer;
  for (const onnx::ValueInfoProto& input : proto.input()) {
    const auto found = initialized.find(input.name());
    if (found == initialized.end()) graph.inputs.push_back(DecodeInput(input));
    if (found != initialized.end()) found->second->is_input = true;
  }
  for (onnx::NodeProto& node : *proto.mutable_node())
    graph.nodes.push_back(DecodeNode(node, external));
  for (const onnx::ValueInfoProto& output : proto.output()) {
    graph.outputs.push_back(output.name());
    const onnx::TypeProto::Tensor& type = output.type().tensor_type();
    graph.output_ranks.push_back(type.has_shape() ? std::optional(type.shape().dim_size())
                                                  : std::nullopt);
  }
  graph.captures = FindCaptures(graph);
  return graph;
}

int64_t DefaultOpset(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& opsets) {
  int64_t version = 0;
  for (const onnx::OperatorSetIdProto& opset : opsets) {
    if (IsDefaultDomain(opset.domain())) version = opset.version();
  }
  return version;
}

OnnxFunction DecodeFunction(onnx::FunctionProto& proto, ExternalData& external) {
  OnnxFunction function;
  function.opset = DefaultOpset(proto.opset_import());
  for (const std::string& name : proto.input())
    function.inputs.push_back({.declared = {name, std::nullopt}, .type = DType::kFloat32});
  for (onnx::NodeProto& node : *proto.mutable_node())
    function.nodes.push_back(DecodeNode(node, external));
  function.outputs.assign(proto.output().begin(), proto.output().end());
  for (onnx::AttributeProto& attribute : *proto.mutable_attribute_proto())
    function.defaults.push_back(DecodeAttribute(attribute, external));
  return function;
}

}  // namespace

absl::StatusOr<Array> DecodeStoredTensor(TensorProto tensor, ExternalData& external) {
  return DecodeTensor(tensor, external);
}

absl::StatusOr<FileContents> MapStoredTensor(const TensorProto& tensor, ExternalData& external) {
  HONE_ASSIGN_OR_RETURN(const Array array, DecodeStoredTensor(tensor, external));
  const NarrowType* narrow = FindNarrowType(tensor.data_type());
  return MapExternal(tensor,
                     narrow != nullptr ? (array.size() * narrow->bits + 7) / 8 : array.byte_size(),
                     external);
}

absl::StatusOr<DType> DecodeOnnxType(int64_t code) {
  constexpr auto kTypes = std::to_array<std::pair<int64_t, DType>>({
      {TensorProto::BOOL, DType::kBool},
      {TensorProto::INT8, DType::kInt8},
      {TensorProto::INT16, DType::kInt16},
      {TensorProto::INT32, DType::kInt32},
      {TensorProto::INT64, DType::kInt64},
      {TensorProto::UINT8, DType::kUInt8},
      {TensorProto::UINT16, DType::kUInt16},
      {TensorProto::UINT32, DType::kUInt32},
      {TensorProto::UINT64, DType::kUInt64},
      {TensorProto::FLOAT16, DType::kFloat16},
      {TensorProto::BFLOAT16, DType::kBFloat16},
      {TensorProto::FLOAT, DType::kFloat32},
      {TensorProto::DOUBLE, DType::kFloat64},
  });
  for (const auto& [known, type] : kTypes) {
    if (known == code) return type;
  }
  const bool named = code >= 0 && code <= TensorProto::DataType_MAX;
  return UnsupportedError("the element type ",
                          named ? TensorProto::DataType_Name(code) : absl::StrCat(code));
}

absl::StatusOr<OnnxModel> DecodeOnnx(std::string_view bytes, const std::string& path) {
  if (bytes.size() > std::numeric_limits<int>::max()) {
    return InvalidError("an ONNX file cannot exceed 2 GB; save the weights as external data");
  }
  onnx::ModelProto proto;
  // Writers put the opsets after the graph, so a cut between fields loses one or both.
  if (!proto.ParseFromString(bytes) || !proto.has_graph() || proto.opset_import().empty()) {
    return InvalidError("this is not a whole ONNX model; the file is truncated or damaged, so ",
                        "download or export it again");
  }
  ExternalData external(path);
  OnnxModel model;
  static_cast<OnnxGraph&>(model) = DecodeGraph(*proto.mutable_graph(), external);
  model.captures.clear();  // There is nothing outside it.
  model.opset = DefaultOpset(proto.opset_import());
  for (onnx::FunctionProto& function : *proto.mutable_functions()) {
    model.functions.emplace(FullName(function.domain(), function.name(), function.overload()),
                            DecodeFunction(function, external));
  }
  return model;
}

OnnxTensor DecodeOnnxTensor(std::string_view bytes) {
  TensorProto tensor;
  if (!tensor.ParseFromString(bytes)) return InvalidError("this is not an ONNX tensor");
  HONE_RETURN_IF_ERROR(DecodeOnnxType(tensor.data_type()).status());
  ExternalData external("");
  return DecodeTensor(tensor, external);
}

}  // namespace hone::frontend
