// Reverse mode. A dataflow function is simply walked backwards. In any other, each tensor of floats
// travels with a cell for its gradient, and each operator puts a closure that adds to its operands'
// cells at the head of a chain, the *tape*. Every function takes the tape's cell as a first
// argument.
#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "compiler/frontend/formulas/layer_parts.h"
#include "compiler/graph/typing/type_inference.h"
#include "compiler/language/adjoints.h"
#include "compiler/language/passes.h"
#include "compiler/ops/graph_builder.h"
#include "compiler/ops/ops.h"
#include "support/status.h"

namespace hone::language {
namespace {

using enum ReferenceNode::Action;
using Values = std::vector<frontend::TypedValue>;

bool HoldsFloats(const Type& type) { return type.IsTensor() && IsFloat(type.dtype()); }

// Gives the sum of the result's first tensor its gradient by each parameter.
absl::StatusOr<Function> DataflowGradient(const Function& function) {
  ops::GraphBuilder builder;
  frontend::NetworkWriter writer(builder);
  std::vector<ValueId> copies;
  std::vector<Values> leaves;
  std::set<ValueId> varying;  // The leaves that depend on a parameter of floats.
  for (Binding binding : function.bindings) {
    Values own;
    for (const ValueId operand : binding.operands)
      own.insert(own.end(), leaves[operand].begin(), leaves[operand].end());
    const bool varies = binding.As<ParameterNode>() != nullptr ||
                        std::ranges::any_of(own, [&](const frontend::TypedValue& v) {
                          return varying.contains(v.id);
                        });
    if (const auto* projection = binding.As<ProjectionNode>()) {
      const std::span<const Type> fields = function[binding.operands[0]].type.fields();
      for (const Type& field : fields.first(projection->index))
        own.erase(own.begin(), own.begin() + field.LeafCount());
      own.resize(binding.type.LeafCount());
    }
    for (ValueId& operand : binding.operands) operand = copies[operand];
    HONE_ASSIGN_OR_RETURN(copies.emplace_back(), builder.Add(binding));
    if (binding.As<TupleNode>() == nullptr && binding.As<ProjectionNode>() == nullptr) {
      const frontend::TypedValue whole{copies.back(), binding.type};
      own.assign(binding.type.LeafCount(), whole);
      for (int i = 0; frontend::TypedValue& leaf : own) {
        HONE_ASSIGN_OR_RETURN(leaf, whole.type.IsTuple() ? writer.Field(whole, i++) : whole);
        if (varies && HoldsFloats(leaf.type)) varying.insert(leaf.id);
      }
    }
    leaves.push_back(std::move(own));
  }

  std::map<ValueId, frontend::TypedValue> sums;
  const auto sum_of = [&](const frontend::TypedValue& leaf) {
    return sums.contains(leaf.id) ? sums[leaf.id] : frontend::Filled(writer, leaf.type, 0);
  };
  const frontend::TypedValue& first = leaves[function.result][0];
  HONE_ASSIGN_OR_RETURN(sums[first.id], frontend::Filled(writer, first.type, 1));
  for (ValueId value = function.size() - 1; value >= 0; --value) {
    const auto* call = function[value].As<CallNode>();
    if (call == nullptr || std::ranges::none_of(leaves[value], [&](const frontend::TypedValue& v) {
          return sums.contains(v.id);
        }))
      continue;
    builder.SetSources(function[value].sources);
    Values operands;
    Values gradients;
    for (const ValueId operand : function[value].operands) operands.push_back(leaves[operand][0]);
    for (const frontend::TypedValue& result : leaves[value]) {
      HONE_ASSIGN_OR_RETURN(gradients.emplace_back(), sum_of(result));
    }
    for (size_t i = 0; i < operands.size(); ++i) {
      const ValueId id = operands[i].id;
      if (!varying.contains(id)) continue;
      const frontend::ValueOr term =
          Adjoint({writer, *call, operands, leaves[value], gradients}, i);
      HONE_ASSIGN_OR_RETURN(sums[id],
                            sums.contains(id) ? writer.Call(Op::kAdd, {sums[id], term}) : term);
    }
  }
  std::vector<frontend::ValueOr> gradients;
  for (size_t i = 0; i < function.parameters().size(); ++i)
    gradients.push_back(sum_of(leaves[i][0]));
  const frontend::TypedValue result{copies[function.result], function.result_type()};
  HONE_ASSIGN_OR_RETURN(const frontend::TypedValue both,
                        writer.Tuple({result, writer.Tuple(gradients)}));
  HONE_ASSIGN_OR_RETURN(Function whole, std::move(builder).Finish(both.id));
  return RemoveUnused(std::move(whole));
}

// From the operands, the results and the results' gradients to one operand's gradient.
absl::StatusOr<Function> AdjointFunction(const CallNode& call, const Type& operands,
                                         const Type& results, size_t operand) {
  ops::GraphBuilder builder;
  frontend::NetworkWriter writer(builder);
  const auto parameters = [&](const Type& type) {
    Values values;
    for (const Type& leaf : type.Leaves())
      values.push_back({builder.Parameter(absl::StrCat(builder.function().size()), leaf), leaf});
    return values;
  };
  const std::array<Values, 3> values = {parameters(operands), parameters(results),
                                        parameters(results)};
  HONE_ASSIGN_OR_RETURN(const frontend::TypedValue gradient,
                        Adjoint({writer, call, values[0], values[1], values[2]}, operand));
  HONE_ASSIGN_OR_RETURN(Function function, std::move(builder).Finish(gradient.id));
  return RemoveUnused(std::move(function));
}

Type TapeType() { return Type::ReferenceTo(Type::FunctionOf({}, Type())); }

Type Taped(const Type& type) {
  if (HoldsFloats(type)) return Type::Tuple({type, Type::ReferenceTo(type)});
  Type mapped = type.MapFields(Taped);
  if (!type.IsFunction()) return mapped;
  std::vector<Type> parameters = {TapeType()};
  parameters.insert(parameters.end(), mapped.parameters().begin(), mapped.parameters().end());
  return Type::FunctionOf(std::move(parameters), mapped.result(), type.variables());
}

class TapeWriter {
 public:
  explicit TapeWriter(std::string name) { out_.name = std::move(name); }

  absl::StatusOr<Function> Transform(const Function& source, const std::string& main_name) && {
    out_.type_variables = source.type_variables;
    std::string name = "tape";
    while (std::ranges::count(source.parameters(), Node(ParameterNode{name}), &Binding::node) != 0)
      name += '_';
    std::vector<ValueId> tapes = {out_.Add(ParameterNode{name}, {}, TapeType())};
    std::vector<ValueId> copies;
    for (const Binding& original : source.bindings) {
      Binding binding{original.node, original.operands, Taped(original.type)};
      for (ValueId& operand : binding.operands) operand = copies[operand];
      if (binding.As<CallNode>() != nullptr) {
        HONE_ASSIGN_OR_RETURN(copies.emplace_back(),
                              WriteCall(source, original, binding.operands, tapes.back()));
        continue;
      }
      if (binding.As<ConstantNode>() != nullptr) {
        copies.push_back(Attach(out_.Add(binding.node), original.type));
        continue;
      }
      if (binding.node == Node(GlobalNode{"main"})) binding.node = GlobalNode{main_name};
      if (binding.As<ApplyNode>() != nullptr)
        binding.operands.insert(binding.operands.begin() + 1, tapes.back());
      if (binding.As<CloseNode>() != nullptr) tapes.pop_back();
      copies.push_back(out_.Add(binding.node, binding.operands, binding.type));
      if (const auto* open = binding.As<OpenNode>())
        tapes.push_back(open->is_function ? out_.Add(ArgumentNode{}, {}, TapeType())
                                          : tapes.back());
    }
    out_.result = copies[source.result];
    return std::move(out_);
  }

  // Calls the transformed `main`, seeds its result, and runs the tape.
  Function WriteEntry(const Function& main, const std::string& main_name) && {
    for (const Binding& parameter : main.parameters()) out_.bindings.push_back(parameter);
    const ValueId count = out_.size();
    const ValueId open = out_.Add(OpenNode{true});
    const ValueId tape = Cell(kNew, {out_.Add(CloseNode{}, {open, out_.Add(TupleNode{})})});
    std::vector<ValueId> operands = {out_.Add(GlobalNode{main_name}), tape};
    for (ValueId i = 0; i < count; ++i) operands.push_back(Attach(i, main[i].type));
    const Type& type = main.result_type();
    std::vector<ValueId> results = Parts(out_.Add(ApplyNode{}, operands), type);
    Cell(kWrite, {Field(results[0], 1), Fill(Op::kOnes, type.Leaves()[0])});
    out_.Add(ApplyNode{}, {Cell(kRead, {tape})});
    for (size_t i = 0; const Type& leaf : type.Leaves()) {
      results[i] = Plain(results[i], leaf);
      ++i;
    }
    std::vector<ValueId> gradients;
    for (ValueId i = 0; i < count; ++i) {
      gradients.push_back(HoldsFloats(main[i].type) ? Cell(kRead, {Field(operands[2 + i], 1)})
                                                    : Fill(Op::kZeros, main[i].type));
    }
    std::span<const ValueId> leaves = results;
    out_.result =
        out_.Add(TupleNode{}, {Pack(leaves, type, out_), out_.Add(TupleNode{}, gradients)});
    return std::move(out_);
  }

 private:
  ValueId Cell(ReferenceNode::Action action, std::vector<ValueId> operands) {
    return out_.Add(ReferenceNode{action}, std::move(operands));
  }
  ValueId Field(ValueId tuple, int index) { return out_.Add(ProjectionNode{index}, {tuple}); }
  ValueId Fill(Op op, const Type& type) {
    return out_.Add(CallNode{op, {{"shape", type.shape()}, {"dtype", type.dtype()}}});
  }
  ValueId Plain(ValueId value, const Type& type) {
    return HoldsFloats(type) ? Field(value, 0) : value;
  }

  ValueId Attach(ValueId tensor, const Type& type) {
    return HoldsFloats(type) ? out_.Add(TupleNode{}, {tensor, Cell(kNew, {Fill(Op::kZeros, type)})})
                             : tensor;
  }

  // One for each leaf of the type before the transformation.
  std::vector<ValueId> Parts(ValueId value, const Type& type) {
    if (!type.IsTuple()) return {value};
    std::vector<ValueId> parts;
    for (int i = 0; const Type& field : type.fields())
      std::ranges::copy(Parts(Field(value, i++), field), std::back_inserter(parts));
    return parts;
  }

  absl::StatusOr<ValueId> WriteCall(const Function& source, const Binding& call,
                                    std::span<const ValueId> operands, ValueId tape) {
    std::vector<Type> types;
    std::vector<ValueId> arguments;
    for (const ValueId operand : call.operands) {
      arguments.push_back(Plain(operands[types.size()], source[operand].type));
      types.push_back(source[operand].type);
    }
    std::vector<ValueId> results;
    const std::vector<Type> leaves = call.type.Leaves();
    for (const ValueId leaf : Unpack(out_.Add(call.node, arguments, call.type), call.type, out_)) {
      arguments.push_back(leaf);
      results.push_back(Attach(leaf, leaves[results.size()]));
    }
    if (HoldsFloats(leaves[0]) && std::ranges::any_of(types, HoldsFloats)) {
      const ValueId rest = Cell(kRead, {tape});
      const ValueId open = out_.Add(OpenNode{true});
      for (const ValueId result : results) arguments.push_back(Cell(kRead, {Field(result, 1)}));
      for (size_t i = 0; i < types.size(); ++i) {
        if (!HoldsFloats(types[i]) || source[call.operands[i]].As<ConstantNode>() != nullptr)
          continue;
        HONE_ASSIGN_OR_RETURN(
            const Function adjoint,
            AdjointFunction(*call.As<CallNode>(), Type::Tuple(types), call.type, i));
        const ValueId cell = Field(operands[i], 1);
        const ValueId sum = Cell(kRead, {cell});
        Cell(kWrite, {cell, out_.Add(CallNode{Op::kAdd}, {sum, Inline(adjoint, arguments, out_)})});
      }
      Cell(kWrite, {tape, out_.Add(CloseNode{}, {open, out_.Add(ApplyNode{}, {rest})})});
    }
    return call.type.IsTensor() ? results[0] : out_.Add(TupleNode{}, results);
  }

  Function out_;
};

absl::StatusOr<Module> TapedGradient(const Module& module) {
  Module result{.data_types = module.data_types};
  for (DataDefinition& data : result.data_types) {
    for (ConstructorDefinition& constructor : data.constructors)
      constructor.fields = Type::Tuple(constructor.fields).MapFields(Taped).fields();
  }
  std::string main_name = "main_forward";
  while (module.Find(main_name) != nullptr) main_name += '_';
  for (const Function& function : module.functions) {
    if (HasOpenSize(function)) {
      return UnsupportedError(
          "@", function.name,
          " has sizes that are not known; give the inputs' with --input-shapes");
    }
    HONE_ASSIGN_OR_RETURN(result.functions.emplace_back(),
                          TapeWriter(function.name == "main" ? main_name : function.name)
                              .Transform(function, main_name));
  }
  result.functions.push_back(TapeWriter("main").WriteEntry(module.main(), main_name));
  return InferTypes(result, ops::CheckCall);
}

std::vector<std::string> NamesWithGradients(const Function& main) {
  std::vector<std::string> names = OutputNames(main);
  for (const Binding& parameter : main.parameters()) {
    std::string name = "grad_" + parameter.As<ParameterNode>()->name;
    while (std::ranges::count(names, name) != 0) name += '_';
    names.push_back(std::move(name));
  }
  return names;
}

}  // namespace

absl::StatusOr<Module> Gradient(const Module& module) {
  if (module.Find("main") == nullptr) return InvalidError("there is no @main");
  const Function& main = module.main();
  const Type& type = main.result_type();
  if (!type.IsTensors() || type.LeafCount() == 0 || !HoldsFloats(type.Leaves()[0]) ||
      !std::ranges::all_of(main.parameters(), &Type::IsTensor, &Binding::type)) {
    return InvalidError(
        "@main must take tensors, and give floats or a tuple that starts with floats");
  }
  Module result = RemoveUnusedFunctions(module);
  if (IsDataflow(main)) {
    HONE_ASSIGN_OR_RETURN(result.main(), DataflowGradient(main));
  } else {
    HONE_ASSIGN_OR_RETURN(result, TapedGradient(result));
  }
  result.main().output_names = NamesWithGradients(main);
  return result;
}

}  // namespace hone::language
