#include "compiler/language/interface.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "compiler/graph/typing/type_inference.h"
#include "compiler/language/passes.h"
#include "compiler/ops/ops.h"
#include "support/status.h"

namespace hone::language {
namespace {

constexpr int64_t kLongestList = 256;

struct ListShape {
  Type element;
  std::string empty;
  std::string link;
};

// Any data type will do whose constructors are like Nil and Cons.
absl::StatusOr<ListShape> AsList(const Type& type, const Module& module) {
  const DataDefinition* data =
      type.kind() == Type::Kind::kData ? module.FindData(type.name()) : nullptr;
  if (data != nullptr && data->constructors.size() == 2) {
    const size_t empty = data->constructors[0].fields.empty() ? 0 : 1;
    const ConstructorDefinition& link = data->constructors[1 - empty];
    const std::vector<Type> fields =
        SubstituteVariables(Type::Tuple(link.fields), data->variables, type.fields()).fields();
    if (data->constructors[empty].fields.empty() && fields.size() == 2 && fields[0].IsTensor() &&
        fields[1] == type) {
      return ListShape{fields[0], data->constructors[empty].name, link.name};
    }
  }
  return UnsupportedError("@main may take and give tensors, tuples and lists of tensors, but not ",
                          ToString(type));
}

class InputWriter {
 public:
  InputWriter(const Module& module, const std::map<std::string, Shape>& shapes, Function& main)
      : module_(module), shapes_(shapes), main_(main) {}

  absl::StatusOr<ValueId> Write(const std::string& name, const Type& type) {
    if (type.IsTensor()) return main_.Add(ParameterNode{name}, {}, type);
    if (!type.IsTuple()) return WriteList(name, type);
    std::vector<ValueId> fields;
    for (const Type& field : type.fields()) {
      HONE_ASSIGN_OR_RETURN(const ValueId value,
                            Write(absl::StrCat(name, ".", fields.size()), field));
      fields.push_back(value);
    }
    return main_.Add(TupleNode{}, std::move(fields));
  }

 private:
  absl::StatusOr<ValueId> WriteList(const std::string& name, const Type& type) {
    HONE_ASSIGN_OR_RETURN(const ListShape list, AsList(type, module_));
    const Shape& each = list.element.shape();
    const auto given = shapes_.find(name);
    if (given == shapes_.end() || given->second.empty() ||
        !std::ranges::equal(std::span(given->second).subspan(1), each)) {
      return InvalidError("input '", name,
                          "' is a list, which is passed as one tensor; give its length first, as "
                          "in --input-shapes \"",
                          name, ":[3", each.empty() ? "" : ",", absl::StrJoin(each, ","), "]\"");
    }
    if (given->second[0] > kLongestList)
      return UnsupportedError("a list that @main takes may have ", kLongestList, " elements");
    const ValueId stack =
        main_.Add(ParameterNode{name}, {}, Type::Tensor(list.element.dtype(), given->second));
    ValueId rest = main_.Add(ConstructNode{list.empty});
    for (int64_t i = given->second[0]; i-- > 0;) {
      const ValueId row = main_.Add(
          CallNode{Op::kStridedSlice, {{"begin", Ints{i}}, {"end", Ints{i + 1}}}}, {stack});
      rest = main_.Add(ConstructNode{list.link},
                       {main_.Add(CallNode{Op::kSqueeze, {{"axis", 0}}}, {row}), rest});
    }
    return rest;
  }

  const Module& module_;
  const std::map<std::string, Shape>& shapes_;
  Function& main_;
};

absl::StatusOr<ValueId> StackLists(ValueId value, const Type& type, const Module& module,
                                   Function& main) {
  if (type.IsTensors()) return value;
  if (type.IsTuple()) {
    std::vector<ValueId> leaves = Unpack(value, type, main);
    for (size_t i = 0; const Type& leaf : type.Leaves()) {
      HONE_ASSIGN_OR_RETURN(leaves[i], StackLists(leaves[i], leaf, module, main));
      ++i;
    }
    return main.Add(TupleNode{}, std::move(leaves));
  }
  HONE_ASSIGN_OR_RETURN(const ListShape list, AsList(type, module));
  std::vector<ValueId> rows;
  for (; main[value].node == Node(ConstructNode{list.link}); value = main[value].operands[1]) {
    rows.push_back(main.Add(CallNode{Op::kExpandDims, {{"axis", 0}}}, {main[value].operands[0]}));
  }
  if (main[value].As<ConstructNode>() == nullptr) {
    return UnsupportedError("the length of the list that @main gives is not known when compiling");
  }
  if (!rows.empty()) return main.Add(CallNode{Op::kConcatenate}, std::move(rows));
  Shape shape = list.element.shape();
  shape.insert(shape.begin(), 0);
  return main.Add(CallNode{Op::kZeros, {{"shape", shape}, {"dtype", list.element.dtype()}}});
}

// Renames @main, and adds one that calls it.
absl::Status WrapMain(Module& module, const std::map<std::string, Shape>& shapes) {
  Function wrapper{.output_names = module.main().output_names};
  std::string name = "main_";
  while (module.Find(name) != nullptr) name += '_';
  std::vector<ValueId> operands = {wrapper.Add(GlobalNode{name})};
  for (const Binding& parameter : module.main().parameters()) {
    HONE_ASSIGN_OR_RETURN(operands.emplace_back(),
                          InputWriter(module, shapes, wrapper)
                              .Write(parameter.As<ParameterNode>()->name, parameter.type));
  }
  wrapper.result = wrapper.Add(ApplyNode{}, std::move(operands));
  const auto all = std::views::iota(0, wrapper.size());
  std::vector<ValueId> order(all.begin(), all.end());
  std::ranges::stable_partition(
      order, [&](ValueId value) { return wrapper[value].As<ParameterNode>() != nullptr; });

  module.main().name = name;
  for (Function& function : module.functions) {
    for (Binding& binding : function.bindings) {
      if (binding.node == Node(GlobalNode{"main"})) binding.node = GlobalNode{name};
    }
  }
  module.functions.push_back(SelectBindings(std::move(wrapper), order));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Module> FlattenInterface(Module module, const std::map<std::string, Shape>& shapes) {
  // Binding weights changes @main's parameters, so nothing may call it.
  const auto calls_main = [](const Function& function) {
    return std::ranges::count(function.bindings, Node(GlobalNode{"main"}), &Binding::node) != 0;
  };
  if (std::ranges::any_of(module.functions, calls_main) ||
      !std::ranges::all_of(module.main().parameters(), &Type::IsTensor, &Binding::type)) {
    HONE_RETURN_IF_ERROR(WrapMain(module, shapes));
    HONE_ASSIGN_OR_RETURN(module, InferTypes(module, ops::CheckCall));
  }
  if (module.main().result_type().IsTensors()) return module;
  const Type type = module.main().result_type();
  HONE_ASSIGN_OR_RETURN(module, Simplify(std::move(module)));
  Function& main = module.main();
  HONE_ASSIGN_OR_RETURN(main.result, StackLists(main.result, type, module, main));
  return InferTypes(module, ops::CheckCall);
}

}  // namespace hone::language
