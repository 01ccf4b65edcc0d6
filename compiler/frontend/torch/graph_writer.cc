#include "compiler/frontend/torch/graph_writer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "compiler/frontend/formulas/statistics.h"

namespace hone::frontend::torch {
namespace {

void CollectNames(const Argument& argument, absl::flat_hash_set<std::string_view>& names) {
  if (argument.kind == Argument::Kind::kName) names.insert(argument.text);
  for (const Argument& item : argument.items) CollectNames(item, names);
}

const Layout* LayoutOf(const Argument& result, const Graph& graph) {
  const auto found = graph.layouts.find(result.text);
  return result.kind == Argument::Kind::kName && found != graph.layouts.end() ? &found->second
                                                                              : nullptr;
}

// PyTorch's own account of each result checks the converter's.
TypedValue Conform(NetworkWriter& writer, const Value& value, const Layout& layout) {
  const Term tensor = Converted(writer, value, Must(layout.type));
  std::vector<Extent> declared = layout.sizes;
  if (layout.is_complex) declared.push_back({"", 2});
  Sizes shape = ShapeOf(tensor);
  if (declared.empty() && shape.Product() == 1) return Must(tensor.Reshape({}));
  Expect(shape.size() == declared.size(), "its result has rank ", shape.size(),
         ", but the file says ", declared.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const std::optional<int64_t> fixed = declared[axis].fixed();
    if (!fixed) continue;
    Expect(!Differ(shape[axis], *fixed), "its result has the shape ", ListText(shape),
           ", but the file says ", *fixed, " for axis ", axis);
    shape[axis] = *fixed;
  }
  return Must(tensor.Reshape(shape));
}

void ForEachTensor(Value& value, absl::FunctionRef<void(Value&)> visit) {
  if (value.IsTensor()) visit(value);
  for (Value& item : value.items) ForEachTensor(item, visit);
}

Arguments MapTensors(Arguments arguments,
                     absl::FunctionRef<ValueOr(const Value&, const TypedValue&)> change) {
  for (auto& [name, argument] : arguments) {
    ForEachTensor(argument, [&](Value& tensor) {
      tensor.computed = Must(change(tensor, tensor.computed.value_or(TypedValue())));
    });
  }
  return arguments;
}

bool IsComplex(const Value& value) {
  return value.is_complex || std::ranges::any_of(value.items, IsComplex);
}

bool HasComplex(const Arguments& arguments, const Layout* result) {
  return (result != nullptr && result->is_complex) ||
         std::ranges::any_of(arguments, IsComplex, &Arguments::value_type::second);
}

// "aten.add.Tensor" for "torch.ops.aten.add.Tensor".
std::string ShortName(std::string_view target) {
  return std::string(absl::StripSuffix(absl::StripPrefix(target, "torch.ops."), ".default"));
}

// Such as "mul" for "_operator.mul", and "max" for "torch.sym_max".
std::string_view PythonFunction(std::string_view target) {
  return absl::StripPrefix(absl::StripPrefix(target.substr(target.rfind('.') + 1), "_"), "sym_");
}

}  // namespace

std::vector<const Argument*> ResultsOf(const Node& node) {
  std::vector<const Argument*> results;
  for (const Argument& output : node.outputs) {
    if (output.kind != Argument::Kind::kList) results.push_back(&output);
    for (const Argument& item : output.items) results.push_back(&item);
  }
  return results;
}

Value GraphWriter::Own(const TypedValue& value, const Layout& layout) {
  Value owned = ValueOr(value);
  owned.tensor = &tensors_.emplace_back(value, layout);
  owned.is_complex = layout.is_complex;
  return owned;
}

Value GraphWriter::StandIn(const Layout& layout) {
  Shape shape;
  for (const Extent& size : layout.sizes) shape.push_back(size.fixed().value_or(kOpenSize));
  if (layout.is_complex) shape.push_back(2);
  const ValueOr tensor =
      writer_.Parameter("", Type::Tensor(layout.type.value_or(DType::kFloat32), shape));
  return Own(tensor.value_or(writer_.Scalar(DType::kFloat32, 0)), layout);
}

std::vector<Value> GraphWriter::Write(const Graph& graph, const std::vector<Value>& inputs,
                                      std::vector<Condition>& conditions) {
  Expect(inputs.size() == graph.inputs.size(), "its subgraph takes ", graph.inputs.size(),
         " inputs, not ", inputs.size());
  Scope scope = {graph, conditions};
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (graph.inputs[i].kind == Argument::Kind::kName)
      scope.values[graph.inputs[i].text] = inputs[i];
  }
  for (const Argument& output : graph.outputs) CollectNames(output, scope.used);
  for (const Node& node : graph.nodes) {
    for (const auto& [name, argument] : node.arguments) CollectNames(argument, scope.used);
  }
  for (const Node& node : graph.nodes) {
    writer_.builder().SetSources({node.name});
    const size_t earlier = conditions.size();
    const absl::Status status = CatchRefusal([&] { WriteNode(node, scope); });
    for (Condition& condition : std::span(conditions).subspan(earlier)) condition.node = node.name;
    if (status.ok()) continue;
    if (absl::IsNotFound(status)) {
      faults_.AddUnknownOperator(ShortName(node.target), node.name);
    } else {
      faults_.Add(ShortName(node.target), node.name, status);
    }
    for (const Argument* result : ResultsOf(node)) BindStandIn(*result, scope);
  }
  std::vector<Value> outputs;
  for (const Argument& output : graph.outputs) outputs.push_back(Evaluate(output, scope));
  return outputs;
}

Value GraphWriter::Evaluate(const Argument& argument, const Scope& scope) const {
  using enum Argument::Kind;
  Value value;
  switch (argument.kind) {
    case kNone:
      break;
    case kBool:
      return Value::Truth(argument.integer);
    case kInt:
      return Size(argument.integer);
    case kFloat:
      return Value::Real(argument.real);
    case kText:
      value.kind = Value::Kind::kText;
      value.text = argument.text;
      break;
    case kName:
      Expect(scope.values.contains(argument.text), "it reads '", argument.text,
             "', which nothing has defined");
      value = scope.values.at(argument.text);
      if (value.tensor != nullptr) value.computed = value.tensor->Read();
      break;
    case kList:
      value.kind = Value::Kind::kList;
      for (const Argument& item : argument.items) value.items.push_back(Evaluate(item, scope));
      break;
    case kGraph:
      value.kind = Value::Kind::kGraph;
      value.graph = argument.graph.get();
      break;
    case kOther:
      throw Refusal(UnsupportedError("an argument of the kind ", argument.text));
  }
  return value;
}

void GraphWriter::WriteNode(const Node& node, Scope& scope) {
  const auto arguments = [&] {
    Arguments evaluated;
    for (const auto& [name, argument] : node.arguments)
      evaluated.emplace_back(name, Evaluate(argument, scope));
    return evaluated;
  };
  std::vector<Value> values;
  if (std::string_view name = node.target; name.starts_with("torch.ops.aten.")) {
    values = WriteOperator(node, arguments(), scope);
  } else if (absl::ConsumePrefix(&name, "torch.ops.higher_order.")) {
    values = WriteHigherOrder(name, arguments(), scope);
  } else if (!name.starts_with("torch.ops.") && IsOperatorOnNumbers(PythonFunction(name))) {
    for (auto& [parameter, operand] : arguments()) values.push_back(std::move(operand));
    values = {ApplyToNumbers(writer_, PythonFunction(name), values)};
  } else {
    throw Refusal(absl::NotFoundError(""));
  }
  for (size_t index = 0; const Argument* result : ResultsOf(node)) {
    if (result->kind == Argument::Kind::kName &&
        (index == 0 || scope.used.contains(result->text))) {
      RefuseIf(index >= values.size(), "its result ", index);
      const Layout* layout = LayoutOf(*result, scope.graph);
      RefuseIf(
          node.target.starts_with("torch.ops.aten.lstm.") && layout != nullptr &&
              layout->sizes.size() == 4,
          "last states whose shapes PyTorch 2.10 records wrongly; export it with a later version");
      Bind(*result, values[index], scope);
    }
    ++index;
  }
}

void GraphWriter::Bind(const Argument& result, Value value, Scope& scope) {
  const Layout* layout = LayoutOf(result, scope.graph);
  if (layout != nullptr && value.tensor == nullptr && !value.IsNone())
    value = Own(Conform(writer_, value, *layout), *layout);
  Expect(value.IsTensor() == (layout != nullptr) || value.IsNone(),
         "the file does not describe its result");
  scope.values[result.text] = std::move(value);
}

void GraphWriter::BindStandIn(const Argument& result, Scope& scope) {
  const Layout* layout = LayoutOf(result, scope.graph);
  const ValueOr number = writer_.Parameter("", Type::Tensor(DType::kInt64, {}));
  scope.values[result.text] =
      layout != nullptr ? StandIn(*layout) : Value(Must(writer_.SizesIn(number))[0]);
}

std::vector<Value> GraphWriter::Convert(const Application& application) const {
  const auto& [op, context, arguments] = application;
  const auto convert = [&](Arguments given) {
    AtenCall call(writer_, context, std::move(given));
    Value result = op->convert(call);
    return result.kind == Value::Kind::kList ? std::move(result.items) : std::vector{result};
  };
  if (op->kind == AtenOperator::Kind::kComplex || !HasComplex(arguments, context.result)) {
    if (op->kind > AtenOperator::Kind::kComputes) return convert(arguments);
    return convert(MapTensors(
        arguments, [&](const Value&, const TypedValue& x) { return Widened(writer_.Of(x)); }));
  }
  RefuseIf(op->kind < AtenOperator::Kind::kMoves || context.result == nullptr ||
               !context.result->is_complex || !IsComplex(arguments.at(0).second),
           "complex numbers");
  const auto part = [&](int which) {
    return convert(MapTensors(arguments, [&](const Value& tensor, const TypedValue& x) {
      RefuseIf(!tensor.is_complex && IsFloat(x.dtype()), "complex numbers beside real ones");
      return tensor.is_complex ? writer_.Of(x).At(x.rank() - 1, which) : writer_.Of(x);
    }));
  };
  std::vector<Value> results = part(0);
  for (size_t i = 0; const Value& imaginary : part(1)) {
    const Term real = Converted(writer_, results.at(i), Must(context.result->type));
    results[i++] = Stack({real, Converted(writer_, imaginary, ElementTypeOf(real))}, RankOf(real));
  }
  return results;
}

Value GraphWriter::ViewOf(const Application& application, size_t index, const TypedValue& value,
                          const Layout& layout) {
  const auto with_base = [application](const TypedValue& base) {
    Application again = application;
    again.arguments[0].second.computed = base;
    return again;
  };
  View view = {[this, with_base, index, shape = value.sizes()](const TypedValue& base) {
    const Value taken = Convert(with_base(base)).at(index);
    return Must(writer_.Reshape(taken.computed.value_or(base), shape));
  }};
  if (application.op->put_back != nullptr && !HasComplex(application.arguments, &layout)) {
    view.put_back = [this, with_base](const TypedValue& base, const TypedValue& elements) {
      const Application again = with_base(base);
      AtenCall call(writer_, again.context, again.arguments);
      return Must(again.op->put_back(call, writer_.Of(elements)).Reshape(base.sizes()));
    };
  }
  Value result = ValueOr(value);
  result.is_complex = layout.is_complex;
  result.tensor = &tensors_.emplace_back(value, layout, *application.arguments[0].second.tensor,
                                         std::move(view));
  return result;
}

// All the memory that a tensor lies in, as a vector.
Value GraphWriter::MemoryOf(const Value& tensor) {
  Expect(tensor.tensor != nullptr, "it lacks a tensor");
  Tensor& owner = tensor.tensor->owner();
  const std::optional<Ints> order = MemoryOrder(owner.layout());
  if (!order || owner.layout().is_complex || owner.layout().type != tensor.tensor->layout().type)
    throw Refusal(
        UnsupportedError("strides over memory that has gaps, or elements of another type"));
  const auto take = [this, axes = *order](const TypedValue& base) {
    return Must(writer_.Of(base).Transpose(axes).Flatten());
  };
  Value memory = ValueOr(take(owner.Read()));
  memory.tensor =
      &tensors_.emplace_back(take(owner.Read()), tensor.tensor->layout(), owner, View{take});
  return memory;
}

std::vector<Value> GraphWriter::WriteOperator(const Node& node, Arguments arguments, Scope& scope) {
  std::vector<std::string> words = absl::StrSplit(node.target, '.');
  if (words.at(3).starts_with("__i"))
    words[3] = absl::StrCat("__", words[3].substr(3), "_");  // Such as __iand__.
  const std::vector<const Argument*> results = ResultsOf(node);
  const Layout* first = results.empty() ? nullptr : LayoutOf(*results[0], scope.graph);
  const bool is_complex = HasComplex(arguments, first);
  std::string_view name = words.at(3);
  const auto is_known = [&] { return FindAtenOperator(name) != nullptr; };
  const bool is_in_place = !is_known() && absl::ConsumeSuffix(&name, "_");
  const bool is_copy = !is_known() && absl::ConsumeSuffix(&name, "_copy");
  if (!is_known()) throw Refusal(absl::NotFoundError(""));
  const AtenOperator& op = *FindAtenOperator(name, is_complex);
  CheckParameters(op, node);
  Expect(!arguments.empty(), "it has no arguments");
  if (name == "as_strided") arguments[0].second = MemoryOf(arguments[0].second);
  std::vector<bool> is_used;
  for (const Argument* result : results) is_used.push_back(scope.used.contains(result->text));
  const Application application = {
      &op,
      {std::string(name), words.at(4), first, is_used, &scope.conditions},
      std::move(arguments)};
  std::vector<Value> values = Convert(application);

  AtenCall call(writer_, application.context, application.arguments);
  // A view that is taken in place, or a new size, only gives the tensor a new name from here on.
  if (call.Has("out") || (is_in_place && !op.IsView() && name != "resize")) {
    const Value& target = call.Has("out") ? call["out"] : call[0];
    call.Overwrite(target, writer_.Of(Conform(writer_, values.at(0), call.result())));
    return {target};
  }
  for (size_t index = 0; index < std::min(values.size(), results.size()); ++index) {
    values[index].tensor = nullptr;
    const Layout* layout = LayoutOf(*results[index], scope.graph);
    if (layout == nullptr || call[0].tensor == nullptr || is_copy) continue;
    const bool is_view = op.kind == AtenOperator::Kind::kViewIfItCan
                             ? !call.Flag("copy") && SharesMemory(call[0].tensor->layout(), *layout)
                             : op.IsView() || op.put_back != nullptr;
    if (is_view)
      values[index] = ViewOf(application, index, Conform(writer_, values[index], *layout), *layout);
  }
  return values;
}

}  // namespace hone::frontend::torch
