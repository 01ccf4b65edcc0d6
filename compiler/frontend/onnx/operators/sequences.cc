#include "compiler/frontend/onnx/operators/sequences.h"

#include "compiler/frontend/formulas/control_writer.h"
#include "compiler/frontend/onnx/operators.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;

bool IsNothing(const Type& type) {
  return type.IsTuple() && type.fields().size() == 1 && type.fields()[0].IsTuple();
}

std::optional<Term> StackOf(NodeWriter& node, const TypedValue& sequence) {
  const Type& type = sequence.type;
  if (!type.IsTuple() || type.fields().size() != 2 || !type.fields()[0].IsTuple())
    return std::nullopt;
  return node.Of(node.Field(sequence, 1));
}

absl::StatusOr<std::vector<Term>> Items(NodeWriter& node, int index) {
  const Type& type = node.input(index).type;
  if (!type.IsTuple() || IsNothing(type))
    return InvalidError("input ", index, " must be a sequence");
  if (StackOf(node, node.input(index))) return LengthVaries();
  std::vector<Term> items;
  for (int i = 0; i < std::ssize(type.fields()); ++i)
    items.push_back(node.Of(node.Field(node.input(index), i)));
  return items;
}

// The node's one output.
ValueOr Sequence(NodeWriter& node, const std::vector<Term>& items) {
  for (const Term& item : items) {
    if (item.ok() && !item->type.IsTensor()) return InvalidError("a sequence holds only tensors");
  }
  return node.Tuple({node.Tuple({items.begin(), items.end()})});
}

// From 0 to `last`, which is also what an omitted one means.
absl::StatusOr<int64_t> Position(NodeWriter& node, int index, int64_t count, int64_t last) {
  if (node.HasInput(index) && !node.input(index).type.IsTensor())
    return InvalidError("its position must be a tensor");
  HONE_ASSIGN_OR_RETURN(const Ints given, node.KnownInts(index, "position", Ints{last}));
  if (given.size() != 1 || given[0] < -count || given[0] > last || last < 0)
    return InvalidError("a sequence of ", count, " has no position ", ListText(given));
  return given[0] < 0 ? given[0] + count : given[0];
}

ValueOr Construct(NodeWriter& node) {
  std::vector<Term> items;
  for (int i = 0; i < node.input_count(); ++i) items.push_back(node.In(i));
  return Sequence(node, items);
}

ValueOr Insert(NodeWriter& node) {
  if (StackOf(node, node.input(0)) && !node.HasInput(2))
    return node.Tuple({Extended(node, node.input(0), node.In(1).Unsqueeze(0))});
  HONE_ASSIGN_OR_RETURN(std::vector<Term> items, Items(node, 0));
  HONE_ASSIGN_OR_RETURN(const int64_t place,
                        Position(node, 2, std::ssize(items), std::ssize(items)));
  items.insert(items.begin() + place, node.In(1));
  return Sequence(node, items);
}

ValueOr Erase(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(std::vector<Term> items, Items(node, 0));
  HONE_ASSIGN_OR_RETURN(const int64_t place,
                        Position(node, 1, std::ssize(items), std::ssize(items) - 1));
  items.erase(items.begin() + place);
  return Sequence(node, items);
}

// Items of one shape can be chosen among by the run.
ValueOr ItemAt(NodeWriter& node) {
  if (const auto stack = StackOf(node, node.input(0)); stack && node.input(1).type.IsTensor())
    return node.As("Gather", {*stack, node.In(1).Reshape({})});
  HONE_ASSIGN_OR_RETURN(const std::vector<Term> items, Items(node, 0));
  const std::span<const Type> types = node.input(0).type.fields();
  const bool are_alike = !types.empty() && std::ranges::count(types, types[0]) == std::ssize(types);
  if (are_alike && node.input(1).type.IsTensor() && !node.IsKnown(1))
    return node.As("Gather", {Stack(items, 0), node.In(1).Reshape({})});
  HONE_ASSIGN_OR_RETURN(const int64_t place,
                        Position(node, 1, std::ssize(items), std::ssize(items) - 1));
  return items[place];
}

ValueOr Length(NodeWriter& node) {
  if (const auto stack = StackOf(node, node.input(0)))
    return node.SizeScalar(DType::kInt64, stack->value().sizes()[0]);
  HONE_ASSIGN_OR_RETURN(const std::vector<Term> items, Items(node, 0));
  return node.SizeScalar(DType::kInt64, std::ssize(items));
}

ValueOr JoinRows(const Term& stack, int64_t given_axis, bool is_new_axis) {
  HONE_ASSIGN_OR_RETURN(const int64_t axis,
                        ResolveAxis(given_axis, stack->rank() - (is_new_axis ? 0 : 1)));
  if (is_new_axis) return stack.MoveAxis(0, axis);
  Sizes shape(stack->sizes().begin() + 1, stack->sizes().end());
  shape[axis] *= stack->sizes()[0];
  return stack.MoveAxis(0, axis).Reshape(shape);
}

ValueOr Join(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const int64_t axis, node.Require<int64_t>("axis"));
  if (const auto stack = StackOf(node, node.input(0)))
    return JoinRows(*stack, axis, node.Flag("new_axis"));
  HONE_ASSIGN_OR_RETURN(const std::vector<Term> items, Items(node, 0));
  if (items.empty()) return InvalidError("its sequence is empty");
  return node.Flag("new_axis") ? Stack(items, axis) : Concatenate(items, axis);
}

absl::StatusOr<Sizes> PartSizes(NodeWriter& node, const Size& extent) {
  if (node.HasInput(1) && node.input(1).rank() > 0) return node.SizeList(1, "split");
  HONE_ASSIGN_OR_RETURN(const Ints each, node.KnownInts(1, "split", Ints{1}));
  HONE_ASSIGN_OR_RETURN(const int64_t length, FixedSize(extent, "splitting an axis"));
  if (each[0] < 1) return InvalidError("its split is ", each[0]);
  if (length / each[0] >= kMaxTupleSize)
    return UnsupportedError("a sequence of more than ", kMaxTupleSize, " tensors");
  Sizes sizes(length / each[0], each[0]);
  if (length % each[0] != 0) sizes.emplace_back(length % each[0]);
  return sizes;
}

ValueOr SplitToSequence(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const int64_t axis, node.Axis(0));
  const Size extent = node.input(0).sizes()[axis];
  HONE_ASSIGN_OR_RETURN(const Sizes sizes, PartSizes(node, extent));
  const bool keeps_axis = node.HasInput(1) || node.Flag("keepdims", true);
  std::vector<Term> items;
  Size first = 0;
  for (const Size& size : sizes) {
    items.push_back(keeps_axis ? node.In(0).Part(axis, first, size) : node.In(0).At(axis, first));
    first += size;
  }
  if (Differ(first, extent)) return InvalidError("cannot split ", extent, " as ", ListText(sizes));
  return Sequence(node, items);
}

// An input that is a tensor goes whole to each call of the body.
ValueOr Map(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const OnnxSubgraph body, node.Require<OnnxSubgraph>("body"));
  HONE_ASSIGN_OR_RETURN(const std::vector<Term> items, Items(node, 0));
  std::vector<std::vector<ValueOr>> results(body->outputs.size());
  for (int place = 0; place < std::ssize(items); ++place) {
    Values arguments;
    for (int i = 0; i < node.input_count(); ++i) {
      HONE_ASSIGN_OR_RETURN(const TypedValue input, node.In(i));
      if (StackOf(node, input)) return LengthVaries();
      HONE_ASSIGN_OR_RETURN(arguments.emplace_back(),
                            input.type.IsTensor() ? input : node.Field(input, place));
    }
    HONE_ASSIGN_OR_RETURN(const Values outputs, node.WriteGraph(*body, arguments));
    for (size_t i = 0; i < outputs.size(); ++i) results[i].emplace_back(outputs[i]);
  }
  std::vector<ValueOr> sequences;
  for (const std::vector<ValueOr>& result : results) sequences.push_back(node.Tuple(result));
  return node.Tuple(sequences);
}

ValueOr Optional(NodeWriter& node) {
  return node.Tuple({node.InOr(0, node.Tuple({node.Tuple({})}))});
}

ValueOr HasElement(NodeWriter& node) {
  return node.Scalar(DType::kBool, node.HasInput(0) && !IsNothing(node.input(0).type) ? 1 : 0);
}

ValueOr GetElement(NodeWriter& node) {
  if (IsNothing(node.input(0).type)) return InvalidError("its input has no element");
  return node.Tuple({node.input(0)});
}

}  // namespace

ValueOr Extended(NodeWriter& node, const TypedValue& sequence, const Term& rows) {
  std::vector<Term> parts;
  if (const std::optional<Term> stack = StackOf(node, sequence)) {
    parts.push_back(*stack);
  } else {
    for (int i = 0; i < std::ssize(sequence.type.fields()); ++i)
      parts.push_back(node.Of(node.Field(sequence, i)).Unsqueeze(0));
  }
  parts.push_back(rows);
  return node.Tuple({node.Tuple({}), Concatenate(parts, 0)});
}

std::vector<OnnxOperator> OnnxSequences() {
  constexpr int kAny = OnnxOperator::kAnyNumber;
  const OnnxAttributeRule axis = {"axis", kInt};
  return {
      {"ConcatFromSequence", Join, 1, 1, {axis, {"new_axis", kInt}}, 1, true},
      {"Optional", Optional, 0, 1, {{"type", kUnread}}, 1, true},
      {"OptionalGetElement", GetElement, 1, 1, {}, 1, true},
      {"OptionalHasElement", HasElement, 0, 1, {}, 1, true},
      {"SequenceAt", ItemAt, 2, 2, {}, 1, true},
      {"SequenceConstruct", Construct, 1, kAny},
      {"SequenceEmpty", Construct, 0, 0, {{"dtype", kInt}}},
      {"SequenceErase", Erase, 1, 2, {}, 1, true},
      {"SequenceInsert", Insert, 2, 3, {}, 1, true},
      {"SequenceLength", Length, 1, 1, {}, 1, true},
      {"SequenceMap", Map, 1, kAny, {{"body", kGraph}}, kAny, true},
      {"SplitToSequence", SplitToSequence, 1, 2, {axis, {"keepdims", kInt}}},
  };
}

}  // namespace hone::frontend
