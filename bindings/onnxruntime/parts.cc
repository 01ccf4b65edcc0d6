#include "bindings/onnxruntime/parts.h"

#include <algorithm>
#include <utility>

namespace hone::provider {
namespace {

// Without the optional ones that are omitted.
std::vector<Ort::ConstValueInfo> Present(std::vector<Ort::ConstValueInfo> values) {
  std::erase_if(values, [](Ort::ConstValueInfo value) { return value == nullptr; });
  return values;
}

std::vector<Ort::ConstValueInfo> Reads(Ort::ConstNode node) {
  std::vector<Ort::ConstValueInfo> values = Present(node.GetInputs());
  for (const Ort::ConstValueInfo captured : node.GetImplicitInputs()) values.push_back(captured);
  return values;
}

bool HasForeignType(Ort::ConstValueInfo value) {
  if (value.TypeInfo() == nullptr) return false;
  const auto tensor = TensorTypeOf(value);
  return !tensor || !HoneHasType(tensor->GetElementType());
}

bool HasUnknownRank(Ort::ConstValueInfo value) {
  if (value.IsConstantInitializer()) return false;
  const auto tensor = TensorTypeOf(value);
  return !tensor || !tensor->HasShape();
}

}  // namespace

Division::Division(Ort::ConstGraph graph) : nodes_(graph.GetNodes()) {
  for (size_t place = 0; place < nodes_.size(); ++place) {
    const Ort::ConstNode node = nodes_[place];
    const std::vector<Ort::ConstValueInfo> inputs = Reads(node);
    const std::vector<Ort::ConstValueInfo> outputs = Present(node.GetOutputs());
    for (const Ort::ConstValueInfo input : inputs) consumers_[input.GetName()].push_back(place);
    for (const Ort::ConstValueInfo output : outputs) producers_[output.GetName()] = place;
    if (const char* owner = nullptr;
        Ort::Status(Ort::GetApi().Node_GetEpName(node, &owner)).IsOK() && owner != nullptr &&
        *owner != '\0') {
      Leave(place, "another provider has it");
    }
    // ONNX Runtime offers each branch or body as a graph of its own.
    if (!node.GetSubgraphs().empty()) Leave(place, "it has subgraphs");
    if (std::ranges::any_of(inputs, HasForeignType) || std::ranges::any_of(outputs, HasForeignType))
      Leave(place, "it has a type that hone lacks");
  }
}

std::vector<Part> Division::Group() const {
  // A node's round is how often the paths to it pass from hone to another provider, at most.
  std::vector<int> rounds(nodes_.size());
  std::map<int, Part> parts;
  for (size_t place = 0; place < nodes_.size(); ++place) {
    for (const Ort::ConstValueInfo input : Reads(nodes_[place])) {
      const auto producer = producers_.find(input.GetName());
      if (producer == producers_.end()) continue;
      const bool leaves_hone = left_.contains(place) && !left_.contains(producer->second);
      rounds[place] = std::max(rounds[place], rounds[producer->second] + (leaves_hone ? 1 : 0));
    }
    if (!left_.contains(place)) parts[rounds[place]].nodes.push_back(place);
  }
  std::vector<Part> ordered;
  for (auto& [round, part] : parts) FindBoundary(ordered.emplace_back(std::move(part)));
  return ordered;
}

void Division::FindBoundary(Part& part) const {
  const auto is_outside = [&](size_t node) {
    return !std::ranges::binary_search(part.nodes, node);
  };
  std::set<std::string> known;
  for (const size_t place : part.nodes) {
    for (const Ort::ConstValueInfo input : Reads(nodes_[place])) {
      if (known.insert(input.GetName()).second)
        (input.IsConstantInitializer() ? part.constants : part.inputs).push_back(input);
    }
    for (const Ort::ConstValueInfo output : Present(nodes_[place].GetOutputs())) {
      known.insert(output.GetName());
      const auto readers = consumers_.find(output.GetName());
      if (output.IsGraphOutput() ||
          (readers != consumers_.end() && std::ranges::any_of(readers->second, is_outside))) {
        part.outputs.push_back(output.GetName());
      }
    }
  }
}

std::vector<Part> Division::Parts() {
  for (;;) {
    std::vector<Part> parts = Group();
    const size_t before = left_.size();
    for (const Part& part : parts) {
      // What these leave may have no known rank either, so one pass follows them downstream.
      std::set<std::string> incoming;
      for (const Ort::ConstValueInfo input : part.inputs) incoming.insert(input.GetName());
      for (const size_t place : part.nodes) {
        if (part.outputs.empty()) Leave(place, "nothing reads it");
        for (const Ort::ConstValueInfo input : Reads(nodes_[place])) {
          if (incoming.contains(input.GetName()) && HasUnknownRank(input))
            Leave(place, "the rank of '" + input.GetName() + "' is unknown");
        }
        if (!left_.contains(place)) continue;
        for (const Ort::ConstValueInfo output : Present(nodes_[place].GetOutputs()))
          incoming.insert(output.GetName());
      }
    }
    if (left_.size() == before) return parts;
  }
}

}  // namespace hone::provider
