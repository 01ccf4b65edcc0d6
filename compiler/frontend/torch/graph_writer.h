// Writes the nodes of a graph and of its subgraphs.
#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/frontend/faults.h"
#include "compiler/frontend/torch/operators.h"

namespace hone::frontend::torch {

// Goes on after a fault, with stand-ins for the node's results, so as to find the others.
class GraphWriter {
 public:
  GraphWriter(FormulaWriter& writer, Faults& faults) : writer_(writer), faults_(faults) {}

  // A tensor with memory of its own.
  Value Own(const TypedValue& value, const Layout& layout);
  // Any tensor of that type and shape.
  Value StandIn(const Layout& layout);

  // Gives the graph's outputs. What its assertions demand is added to `conditions`.
  std::vector<Value> Write(const Graph& graph, const std::vector<Value>& inputs,
                           std::vector<Condition>& conditions);

 private:
  struct Scope {
    const Graph& graph;
    std::vector<Condition>& conditions;
    absl::flat_hash_map<std::string_view, Value> values = {};
    absl::flat_hash_set<std::string_view> used = {};
  };

  // An ATen operator's node, with all that is needed to convert it again for another first
  // argument.
  struct Application {
    const AtenOperator* op;
    AtenCall::Context context;
    Arguments arguments;
  };

  Value Evaluate(const Argument& argument, const Scope& scope) const;
  void WriteNode(const Node& node, Scope& scope);
  void Bind(const Argument& result, Value value, Scope& scope);
  void BindStandIn(const Argument& result, Scope& scope);

  std::vector<Value> WriteOperator(const Node& node, Arguments arguments, Scope& scope);
  std::vector<Value> Convert(const Application& application) const;
  Value ViewOf(const Application& application, size_t index, const TypedValue& value,
               const Layout& layout);
  Value MemoryOf(const Value& tensor);

  // In control_flow.cc.
  std::vector<Value> WriteHigherOrder(std::string_view name, const Arguments& arguments,
                                      Scope& scope);
  Values WriteBlock(const Value& graph, const Values& carried, const std::vector<Value>& captured);

  FormulaWriter& writer_;
  Faults& faults_;
  std::deque<Tensor> tensors_;
};

// The results one by one, out of their lists.
std::vector<const Argument*> ResultsOf(const Node& node);

}  // namespace hone::frontend::torch
