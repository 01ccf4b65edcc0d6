// The operators that take subgraphs.
#include <algorithm>

#include "compiler/frontend/formulas/control_writer.h"
#include "compiler/frontend/torch/graph_writer.h"

namespace hone::frontend::torch {
namespace {

Values TensorsOf(const std::vector<Value>& values) {
  Values tensors;
  for (const Value& value : values) {
    RefuseIf(!value.IsTensor() || value.is_complex,
             "a branch or a loop that passes on more than real tensors");
    tensors.push_back(value.computed.value_or(TypedValue()));
  }
  return tensors;
}

}  // namespace

// A value that is written in a block means nothing outside it, so the block gets tensors of its
// own.
Values GraphWriter::WriteBlock(const Value& graph, const Values& carried,
                               const std::vector<Value>& captured) {
  Expect(graph.graph != nullptr, "it lacks a subgraph");
  std::vector<Value> inputs;
  for (const TypedValue& value : carried) inputs.emplace_back(ValueOr(value));
  inputs.insert(inputs.end(), captured.begin(), captured.end());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].IsTensor())
      inputs[i] = Own(inputs[i].computed.value_or(TypedValue()),
                      graph.graph->layouts.at(graph.graph->inputs.at(i).text));
  }
  std::vector<Condition> conditions;
  std::vector<Value> outputs = Write(*graph.graph, inputs, conditions);
  for (const Value& input : inputs)
    RefuseIf(input.tensor != nullptr && input.tensor->was_written(),
             "a branch or a loop that writes to its input");
  for (Value& output : outputs) {
    if (output.kind == Value::Kind::kBool) output = Converted(writer_, output, DType::kBool);
  }
  Values results = TensorsOf(outputs);
  results.at(0) = Enforce(writer_, conditions, results.at(0));
  return results;
}

std::vector<Value> GraphWriter::WriteHigherOrder(std::string_view name, const Arguments& arguments,
                                                 Scope& scope) {
  const auto at = [&](size_t place) -> const Value& { return arguments.at(place).second; };
  Values results;
  if (name == "wrap_with_set_grad_enabled" || name == "wrap_with_autocast") {
    // The declared types show all that autocast did.
    const size_t place = name == "wrap_with_autocast" ? 4 : 1;
    Expect(at(place).graph != nullptr, "it lacks a subgraph");
    std::vector<Value> inputs;
    for (size_t i = place + 1; i < arguments.size(); ++i) inputs.push_back(at(i));
    return Write(*at(place).graph, inputs, scope.conditions);
  }
  if (name == "cond") {
    results = Must(WriteIf(
        writer_, Converted(writer_, at(0), DType::kBool),
        [&] { return WriteBlock(at(1), {}, at(3).items); },
        [&] { return WriteBlock(at(2), {}, at(3).items); }));
  } else if (name == "while_loop") {
    const auto goes_on = [&](const Values& state) {
      return WriteBlock(at(0), state, at(3).items).at(0);
    };
    const auto step = [&](const Term& /*index*/, const Values& state) {
      const Values next = WriteBlock(at(1), state, at(3).items);
      return LoopStep{.state = next, .goes_on = goes_on(next)};
    };
    const Values start = TensorsOf(at(2).items);
    results = Must(WriteLoop(writer_, writer_.SizeScalar(DType::kInt64, INT64_MAX), goes_on(start),
                             start, step));
  } else {
    throw Refusal(absl::NotFoundError(""));
  }
  std::vector<Value> values;
  for (const TypedValue& result : results) values.emplace_back(ValueOr(result));
  return values;
}

}  // namespace hone::frontend::torch
