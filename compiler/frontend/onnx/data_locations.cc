#include "compiler/frontend/onnx/data_locations.h"

#include <limits>

#include "third_party/onnx.pb.h"

namespace hone::frontend {
namespace {

constexpr std::string_view kLocationKey = "location";

using Locations = std::set<std::string>;

void Collect(const onnx::TensorProto& tensor, Locations& locations) {
  for (const onnx::StringStringEntryProto& entry : tensor.external_data()) {
    if (entry.key() == kLocationKey) locations.insert(entry.value());
  }
}

void Collect(const onnx::SparseTensorProto& tensor, Locations& locations) {
  Collect(tensor.values(), locations);
  Collect(tensor.indices(), locations);
}

// Protobuf's parser bounds the depth of this recursion.
void Collect(const onnx::GraphProto& graph, Locations& locations);

template <typename Message>
void Collect(const google::protobuf::RepeatedPtrField<Message>& messages, Locations& locations) {
  for (const Message& message : messages) Collect(message, locations);
}

void Collect(const google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes,
             Locations& locations) {
  for (const onnx::NodeProto& node : nodes) {
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      Collect(attribute.t(), locations);
      Collect(attribute.tensors(), locations);
      Collect(attribute.sparse_tensor(), locations);
      Collect(attribute.sparse_tensors(), locations);
      Collect(attribute.g(), locations);
      Collect(attribute.graphs(), locations);
    }
  }
}

void Collect(const onnx::GraphProto& graph, Locations& locations) {
  Collect(graph.initializer(), locations);
  Collect(graph.sparse_initializer(), locations);
  Collect(graph.node(), locations);
}

}  // namespace

std::set<std::string> ExternalDataLocations(std::string_view bytes) {
  // Parsing copies the weights, which a model that names no other file has within it.
  if (bytes.find(kLocationKey) == std::string_view::npos) return {};
  onnx::ModelProto model;
  if (bytes.size() > std::numeric_limits<int>::max() || !model.ParseFromString(bytes)) return {};
  Locations locations;
  Collect(model.graph(), locations);
  for (const onnx::FunctionProto& function : model.functions()) Collect(function.node(), locations);
  return locations;
}

}  // namespace hone::frontend
