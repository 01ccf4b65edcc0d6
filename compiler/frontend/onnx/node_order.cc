#include "compiler/frontend/onnx/node_order.h"

#include <functional>
#include <queue>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "compiler/frontend/onnx/model.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

// For each name, the node that gives it. Null for inputs, initializers and captures.
using Producers = absl::flat_hash_map<std::string_view, const OnnxNode*>;

absl::StatusOr<Producers> FindProducers(const OnnxGraph& graph) {
  std::vector<std::pair<std::string_view, const OnnxNode*>> definitions;
  for (const std::string& name : graph.captures) definitions.emplace_back(name, nullptr);
  for (const OnnxInput& input : graph.inputs)
    definitions.emplace_back(input.declared.name, nullptr);
  for (const OnnxInitializer& tensor : graph.initializers)
    definitions.emplace_back(tensor.name, nullptr);
  for (const OnnxNode& node : graph.nodes) {
    for (const std::string& name : node.outputs) {
      if (!name.empty()) definitions.emplace_back(name, &node);
    }
  }
  Producers producers;
  for (const auto& [name, node] : definitions) {
    if (!producers.emplace(name, node).second) return InvalidError("'", name, "' is defined twice");
  }
  return producers;
}

// For each node that the outputs need, the nodes that read it, once for each use.
using Readers = absl::flat_hash_map<const OnnxNode*, std::vector<const OnnxNode*>>;

absl::StatusOr<Readers> FindReaders(const OnnxGraph& graph, const Producers& producers) {
  Readers readers;
  std::vector<std::pair<std::string_view, const OnnxNode*>> uses;
  uses.reserve(graph.outputs.size());
  for (const std::string& name : graph.outputs) uses.emplace_back(name, nullptr);
  while (!uses.empty()) {
    const auto [name, reader] = uses.back();
    uses.pop_back();
    const auto found = producers.find(name);
    if (found == producers.end()) {
      if (reader == nullptr) return InvalidError("nothing defines the output '", name, "'");
      return InvalidError("node '", reader->name, "' reads '", name, "', which nothing defines");
    }
    const OnnxNode* producer = found->second;
    if (producer == nullptr) continue;
    const auto [entry, is_new] = readers.try_emplace(producer);
    if (reader != nullptr) entry->second.push_back(reader);
    if (!is_new) continue;
    for (const std::string& input : producer->inputs) {
      if (!input.empty()) uses.emplace_back(input, producer);
    }
    for (const std::string& capture : producer->captures) uses.emplace_back(capture, producer);
  }
  return readers;
}

}  // namespace

absl::StatusOr<std::vector<const OnnxNode*>> OrderNodes(const OnnxGraph& graph) {
  HONE_ASSIGN_OR_RETURN(const Producers producers, FindProducers(graph));
  HONE_ASSIGN_OR_RETURN(const Readers readers, FindReaders(graph, producers));
  absl::flat_hash_map<const OnnxNode*, int> unmet_inputs;
  for (const auto& [node, its_readers] : readers) {
    for (const OnnxNode* reader : its_readers) ++unmet_inputs[reader];
  }
  // The nodes are in one vector, so the lowest address is the first in the file.
  std::priority_queue<const OnnxNode*, std::vector<const OnnxNode*>, std::greater<>> ready;
  for (const auto& [node, its_readers] : readers) {
    if (!unmet_inputs.contains(node)) ready.push(node);
  }
  std::vector<const OnnxNode*> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const OnnxNode* reader : readers.at(order.back())) {
      if (--unmet_inputs[reader] == 0) ready.push(reader);
    }
  }
  for (const OnnxNode& node : graph.nodes) {
    if (unmet_inputs[&node] > 0) return InvalidError("node '", node.name, "' depends on a cycle");
  }
  return order;
}

}  // namespace hone::frontend
