#include "compiler/frontend/onnx/data_locations.h"

#include <limits>

#include "third_party/onnx.pb.h"

namespace hone::frontend {
namespace {

constexpr std::string_view kLocationKey = "location";

using StoredTensors = std::vector<onnx::TensorProto*>;

void Collect(onnx::TensorProto& tensor, StoredTensors& found) {
  if (tensor.external_data_size() > 0) found.push_back(&tensor);
}

void Collect(onnx::SparseTensorProto& tensor, StoredTensors& found) {
  if (tensor.has_values()) Collect(*tensor.mutable_values(), found);
  if (tensor.has_indices()) Collect(*tensor.mutable_indices(), found);
}

// Protobuf's parser bounds the depth of this recursion.
void Collect(onnx::GraphProto& graph, StoredTensors& found);

template <typename Message>
void Collect(google::protobuf::RepeatedPtrField<Message>& messages, StoredTensors& found) {
  for (Message& message : messages) Collect(message, found);
}

void Collect(google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes, StoredTensors& found) {
  for (onnx::NodeProto& node : nodes) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) Collect(*attribute.mutable_t(), found);
      if (attribute.has_sparse_tensor()) Collect(*attribute.mutable_sparse_tensor(), found);
      if (attribute.has_g()) Collect(*attribute.mutable_g(), found);
      Collect(*attribute.mutable_tensors(), found);
      Collect(*attribute.mutable_sparse_tensors(), found);
      Collect(*attribute.mutable_graphs(), found);
    }
  }
}

void Collect(onnx::GraphProto& graph, StoredTensors& found) {
  Collect(*graph.mutable_initializer(), found);
  Collect(*graph.mutable_sparse_initializer(), found);
  Collect(*graph.mutable_node(), found);
}

}  // namespace

std::vector<onnx::TensorProto*> ExternalTensors(onnx::ModelProto& model) {
  StoredTensors found;
  Collect(*model.mutable_graph(), found);
  for (onnx::FunctionProto& function : *model.mutable_functions())
    Collect(*function.mutable_node(), found);
  return found;
}

std::set<std::string> ExternalDataLocations(std::string_view bytes) {
  // Parsing copies the weights, which a model that names no other file has within it.
  if (bytes.find(kLocationKey) == std::string_view::npos) return {};
  onnx::ModelProto model;
  if (bytes.size() > std::numeric_limits<int>::max() || !model.ParseFromString(bytes)) return {};
  std::set<std::string> locations;
  for (const onnx::TensorProto* tensor : ExternalTensors(model)) {
    for (const onnx::StringStringEntryProto& entry : tensor->external_data()) {
      if (entry.key() == kLocationKey) locations.insert(entry.value());
    }
  }
  return locations;
}

}  // namespace hone::frontend
