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

namespace hone {
namespace {

// For each name, the node that gives it. Null for inputs and initializers.
using Producers = absl::flat_hash_map<std::string_view, const OnnxNode*>;

absl::StatusOr<Producers> FindProducers(const OnnxModel& model) {
  std::vector<std::pair<std::string_view, const OnnxNode*>> definitions;
  for (const OnnxInput& input : model.inputs)
    definitions.emplace_back(input.declared.name, nullptr);
  for (const OnnxInitializer& tensor : model.initializers)
    definitions.emplace_back(tensor.name, nullptr);
  for (const OnnxNode& node : model.nodes) {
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

absl::StatusOr<Readers> FindReaders(const OnnxModel& model, const Producers& producers) {
  Readers readers;
  std::vector<std::pair<std::string_view, const OnnxNode*>> uses;
  uses.reserve(model.outputs.size());
  for (const std::string& name : model.outputs) uses.emplace_back(name, nullptr);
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
  }
  return readers;
}

}  // namespace

absl::StatusOr<std::vector<const OnnxNode*>> OrderNodes(const OnnxModel& model) {
  HONE_ASSIGN_OR_RETURN(const Producers producers, FindProducers(model));
  HONE_ASSIGN_OR_RETURN(const Readers readers, FindReaders(model, producers));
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
  for (const OnnxNode& node : model.nodes) {
    if (unmet_inputs[&node] > 0) return InvalidError("node '", node.name, "' depends on a cycle");
  }
  return order;
}

}  // namespace hone
