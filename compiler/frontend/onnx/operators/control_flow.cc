// If, Loop and Scan.

#include <algorithm>
#include <limits>

#include "compiler/frontend/formulas/control_writer.h"
#include "compiler/frontend/onnx/operators.h"
#include "compiler/frontend/onnx/operators/sequences.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;

ValueOr TupleOf(NodeWriter& node, const absl::StatusOr<Values>& values) {
  return values.ok() ? node.Tuple({values->begin(), values->end()}) : values.status();
}

absl::StatusOr<Values> InputsFrom(NodeWriter& node, int first) {
  Values values;
  for (int i = first; i < node.input_count(); ++i) {
    HONE_ASSIGN_OR_RETURN(values.emplace_back(), node.In(i));
  }
  return values;
}

absl::Status ExpectTensors(const Values& values) {
  if (std::ranges::all_of(values, &Type::IsTensor, &TypedValue::type)) return absl::OkStatus();
  return InvalidError("it can scan only tensors");
}

// The first `count` outputs of a body are the state, and the others are rows.
absl::StatusOr<LoopStep> StepOf(std::span<const TypedValue> outputs, size_t count) {
  if (outputs.size() < count) return InvalidError("its body gives too few outputs");
  LoopStep step = {{outputs.begin(), outputs.begin() + count},
                   {outputs.begin() + count, outputs.end()}};
  HONE_RETURN_IF_ERROR(ExpectTensors(step.rows));
  return step;
}

ValueOr If(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const OnnxSubgraph then, node.Require<OnnxSubgraph>("then_branch"));
  HONE_ASSIGN_OR_RETURN(const OnnxSubgraph otherwise, node.Require<OnnxSubgraph>("else_branch"));
  const Mark mark(node);
  const absl::StatusOr<Values> joined = WriteIf(
      node, node.input(0), [&] { return node.WriteGraph(*then, {}); },
      [&] { return node.WriteGraph(*otherwise, {}); });
  if (joined.status() != RankVaries()) return TupleOf(node, joined);
  mark.Rewind(node);
  HONE_ASSIGN_OR_RETURN(const bool truth, Decide(node, node.input(0)));
  return TupleOf(node, node.WriteGraph(truth ? *then : *otherwise, {}));
}

// A body may declare its counter and its condition as vectors of one element.
Term AsDeclared(const Term& scalar, const OnnxGraph& body, size_t input) {
  if (input >= body.inputs.size()) return scalar;
  const auto& dimensions = body.inputs[input].declared.dimensions;
  return dimensions && !dimensions->empty() ? scalar.Reshape({1}) : scalar;
}

// The reshape fails a run in which `x` has another number of rows.
ValueOr WithRows(NodeWriter& node, const TypedValue& x, const Size& rows) {
  if (x.rank() == 0 || Differ(x.sizes()[0], rows))
    return InvalidError("its scanned inputs differ in length");
  Sizes shape = x.sizes();
  shape[0] = rows;
  return node.Reshape(x, shape);
}

// Whether all that a Loop's body does with a value of its state is to append one item.
bool OnlyAppends(const OnnxGraph& body, size_t state) {
  const std::string& name = body.inputs[2 + state].declared.name;
  const auto uses = [&](const std::string& value) {
    int64_t count = std::ranges::count(body.outputs, value);
    for (const OnnxNode& user : body.nodes)
      count += std::ranges::count(user.inputs, value) + std::ranges::count(user.captures, value);
    return count;
  };
  const std::string& result = body.outputs[1 + state];
  return uses(name) == 1 && uses(result) == 1 &&
         std::ranges::any_of(body.nodes, [&](const OnnxNode& user) {
           return user.op == "SequenceInsert" && user.outputs == std::vector{result} &&
                  user.inputs[0] == name && (user.inputs.size() == 2 || user.inputs[2].empty());
         });
}

// Each step gets the sequences that it appends to empty, and their new items become rows.
absl::StatusOr<Values> WriteAppendingLoop(NodeWriter& node, const OnnxGraph& body,
                                          const ValueOr& trips, const ValueOr& starts,
                                          const Values& start, StepWriter write_step) {
  HONE_ASSIGN_OR_RETURN(const TypedValue empty, node.Tuple({}));
  std::vector<size_t> growing;
  Values state = start;
  for (size_t i = 0; i < start.size(); ++i) {
    if (start[i].type.IsTensor() || !OnlyAppends(body, i)) continue;
    growing.push_back(i);
    state[i] = empty;
  }
  const auto step = [&](const Term& index, const Values& before) -> absl::StatusOr<LoopStep> {
    HONE_ASSIGN_OR_RETURN(LoopStep next, write_step(index, before));
    for (const size_t i : growing) {
      HONE_ASSIGN_OR_RETURN(next.rows.emplace_back(), node.Field(next.state[i], 0));
      next.state[i] = before[i];
    }
    return next;
  };
  HONE_ASSIGN_OR_RETURN(Values results, WriteLoop(node, trips, starts, state, step));
  for (; !growing.empty(); growing.pop_back(), results.pop_back()) {
    const size_t i = growing.back();
    HONE_ASSIGN_OR_RETURN(results[i], Extended(node, start[i], node.Of(results.back())));
  }
  return results;
}

// Without a first condition, that of the body is ignored.
ValueOr Loop(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const OnnxSubgraph body, node.Require<OnnxSubgraph>("body"));
  if (!node.HasInput(0) && !node.HasInput(1))
    return InvalidError("it has neither a count nor a condition, and never ends");
  if (node.HasInput(0) && !node.input(0).type.IsTensor())
    return InvalidError("its count must be a tensor");
  HONE_ASSIGN_OR_RETURN(const Values start, InputsFrom(node, 2));
  const TypedValue truth = node.Scalar(DType::kBool, 1);
  const auto step = [&](const Term& index, Values inputs) -> absl::StatusOr<LoopStep> {
    HONE_ASSIGN_OR_RETURN(const TypedValue counter, AsDeclared(index, *body, 0));
    HONE_ASSIGN_OR_RETURN(const TypedValue condition, AsDeclared(node.Of(truth), *body, 1));
    inputs.insert(inputs.begin(), {counter, condition});
    HONE_ASSIGN_OR_RETURN(const Values outputs, node.WriteGraph(*body, inputs));
    if (outputs.empty()) return InvalidError("its body gives no condition");
    HONE_ASSIGN_OR_RETURN(LoopStep next, StepOf(std::span(outputs).subspan(1), start.size()));
    if (node.HasInput(1)) next.goes_on = outputs[0];
    return next;
  };
  const Term trips =
      node.InOr(0, node.SizeScalar(DType::kInt64, std::numeric_limits<int64_t>::max()));
  const Term starts = node.InOr(1, truth);
  const Mark mark(node);
  const absl::StatusOr<Values> results = WriteLoop(node, trips, starts, start, step);
  if (results.status() != LengthVaries()) return TupleOf(node, results);
  mark.Rewind(node);
  return TupleOf(node, WriteAppendingLoop(node, *body, trips, starts, start, step));
}

// Moves the scanned axis of a tensor to the front and into order, or else back.
ValueOr Arrange(NodeWriter& node, const TypedValue& x, size_t place, bool is_input) {
  const auto entry = [&](std::string_view name) {
    const Ints list =
        node.IntList(absl::StrCat(is_input ? "scan_input_" : "scan_output_", name),
                     is_input && name != "axes" ? node.IntList("directions", {}) : Ints{});
    return place < list.size() ? list[place] : 0;
  };
  HONE_ASSIGN_OR_RETURN(const int64_t axis, ResolveAxis(entry("axes"), x.rank()));
  const Term leading = node.Of(x).MoveAxis(is_input ? axis : 0, 0);
  return (entry("directions") == 0 ? leading : leading.Reverse(0)).MoveAxis(0, is_input ? 0 : axis);
}

absl::StatusOr<Values> ScanOver(NodeWriter& node, const Values& inputs) {
  HONE_ASSIGN_OR_RETURN(const OnnxSubgraph body, node.Require<OnnxSubgraph>("body"));
  HONE_ASSIGN_OR_RETURN(const int64_t count, node.Positive("num_scan_inputs"));
  if (count > std::ssize(inputs)) return InvalidError("its num_scan_inputs is ", count);
  const Values start(inputs.begin(), inputs.end() - count);
  Values scanned;
  for (size_t i = start.size(); i < inputs.size(); ++i) {
    HONE_ASSIGN_OR_RETURN(scanned.emplace_back(),
                          Arrange(node, inputs[i], i - start.size(), /*is_input=*/true));
    HONE_ASSIGN_OR_RETURN(scanned.back(), WithRows(node, scanned.back(), scanned[0].sizes()[0]));
  }
  const auto step = [&](const Term& index, Values arguments) -> absl::StatusOr<LoopStep> {
    for (const TypedValue& x : scanned) {
      HONE_ASSIGN_OR_RETURN(arguments.emplace_back(), node.Of(x).Take(0, index));
    }
    HONE_ASSIGN_OR_RETURN(const Values outputs, node.WriteGraph(*body, arguments));
    return StepOf(outputs, start.size());
  };
  HONE_ASSIGN_OR_RETURN(Values results, WriteLoop(node, scanned[0].sizes()[0], start, step));
  for (size_t i = start.size(); i < results.size(); ++i) {
    HONE_ASSIGN_OR_RETURN(results[i],
                          Arrange(node, results[i], i - start.size(), /*is_input=*/false));
  }
  return results;
}

// In opset 8, every tensor has a batch axis first, and input 0 has the lengths.
ValueOr Scan(NodeWriter& node) {
  const bool has_batch = node.opset() < 9;
  HONE_ASSIGN_OR_RETURN(Values inputs, InputsFrom(node, has_batch ? 1 : 0));
  HONE_RETURN_IF_ERROR(ExpectTensors(inputs));
  if (!has_batch) return TupleOf(node, ScanOver(node, inputs));
  if (node.HasInput(0)) return UnsupportedError("sequence_lens");
  if (inputs.empty() || inputs[0].rank() == 0) return InvalidError("its inputs need a batch axis");
  for (TypedValue& x : inputs) {
    HONE_ASSIGN_OR_RETURN(x, WithRows(node, x, inputs[0].sizes()[0]));
  }
  const auto step = [&](const Term& index, const Values& /*state*/) -> absl::StatusOr<LoopStep> {
    Values sample;
    for (const TypedValue& x : inputs) {
      HONE_ASSIGN_OR_RETURN(sample.emplace_back(), node.Of(x).Take(0, index));
    }
    HONE_ASSIGN_OR_RETURN(const Values outputs, ScanOver(node, sample));
    return StepOf(outputs, 0);
  };
  return TupleOf(node, WriteLoop(node, inputs[0].sizes()[0], {}, step));
}

}  // namespace

std::vector<OnnxOperator> OnnxControlFlow() {
  constexpr int kAny = OnnxOperator::kAnyNumber;
  const OnnxAttributeRule body = {"body", kGraph};
  return {
      {"If", If, 1, 1, {{"then_branch", kGraph}, {"else_branch", kGraph}}, kAny},
      {"Loop", Loop, 0, kAny, {body}, kAny, true},
      {"Scan",
       Scan,
       0,
       kAny,
       {body,
        {"directions", kInts},
        {"num_scan_inputs", kInt},
        {"scan_input_axes", kInts},
        {"scan_input_directions", kInts},
        {"scan_output_axes", kInts},
        {"scan_output_directions", kInts}},
       kAny,
       true},
  };
}

}  // namespace hone::frontend
