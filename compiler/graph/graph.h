// The graph language: typed functions whose bodies are flat lists of bindings.
//
// A *block* is the run of bindings from an OpenNode to its CloseNode: a local function, or an arm
// of the `if` or `match` that directly follows its arms. Only a block's CloseNode is visible after
// it. Otherwise bindings run in order. A *dataflow* function has just the first five kinds of node.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/attributes.h"
#include "compiler/graph/op.h"
#include "compiler/graph/type.h"
#include "compiler/tensor/array.h"

namespace hone {

// A binding's position in its function.
using ValueId = int;

// A value that the caller passes.
struct ParameterNode {
  std::string name;  // The model's own: any text, unique in its function.
  // None, or one for each axis. The `?` sizes of @main's inputs that share a name are likely equal.
  std::vector<std::string> size_names = {};
  friend bool operator==(const ParameterNode&, const ParameterNode&) = default;
};

struct ConstantNode {
  Array value;
  friend bool operator==(const ConstantNode&, const ConstantNode&) = default;
};

// Its operands are tensors. Its attributes are in their checked form: see op.h.
struct CallNode {
  Op op;
  Attributes attributes;

  // If so, its last operand is an int64 vector: the values of the symbols in its attributes.
  bool IsDynamic() const { return attributes[kDynamic] == true; }
  static constexpr std::string_view kDynamic = "dynamic";

  friend bool operator==(const CallNode&, const CallNode&) = default;
};

// Its operands are its fields.
struct TupleNode {
  friend bool operator==(const TupleNode&, const TupleNode&) = default;
};

// A field of its one operand.
struct ProjectionNode {
  int index;
  friend bool operator==(const ProjectionNode&, const ProjectionNode&) = default;
};

struct Pattern {
  enum class Kind : uint8_t { kWildcard, kVariable, kTuple, kConstructor };

  Kind kind = Kind::kWildcard;
  std::string constructor;
  std::vector<Pattern> parts;
  friend bool operator==(const Pattern&, const Pattern&) = default;
};

// An ArgumentNode follows for each parameter, or for each of the pattern's variables. Inside a
// local function, this value is the function itself.
struct OpenNode {
  bool is_function = false;
  Pattern pattern;
  friend bool operator==(const OpenNode&, const OpenNode&) = default;
};

struct ArgumentNode {
  friend bool operator==(const ArgumentNode&, const ArgumentNode&) = default;
};

// Its operands are the OpenNode and the block's result. It has the local function as its value.
struct CloseNode {
  friend bool operator==(const CloseNode&, const CloseNode&) = default;
};

// Its operands are a value, then the arms' CloseNodes. An `if` has the arms for true and for false.
struct BranchNode {
  enum class Kind : uint8_t { kIf, kMatch, kPartialMatch };

  Kind kind = Kind::kIf;
  friend bool operator==(const BranchNode&, const BranchNode&) = default;
};

// One of the module's functions.
struct GlobalNode {
  std::string name;
  friend bool operator==(const GlobalNode&, const GlobalNode&) = default;
};

// Calls its first operand on the others.
struct ApplyNode {
  friend bool operator==(const ApplyNode&, const ApplyNode&) = default;
};

// A value of a data type. Its operands are the constructor's fields.
struct ConstructNode {
  std::string constructor;
  friend bool operator==(const ConstructNode&, const ConstructNode&) = default;
};

// ref(value), ref_read(cell) or ref_write(cell, value), which gives ().
struct ReferenceNode {
  enum class Action : uint8_t { kNew, kRead, kWrite };

  Action action = Action::kNew;
  friend bool operator==(const ReferenceNode&, const ReferenceNode&) = default;
};

// What the parser leaves for type inference to replace.
struct DraftNode {
  enum class Kind : uint8_t {
    kAscription,       // Its operand, which is declared to have the binding's type.
    kForeignCall,      // Of an operator that the dialect expresses through hone's own.
    kMissingConstant,  // `name` is its number in the metadata that the file lacks.
  };

  Kind kind = Kind::kAscription;
  std::string name;
  Attributes attributes;
  friend bool operator==(const DraftNode&, const DraftNode&) = default;
};

using Node = std::variant<ParameterNode, ConstantNode, CallNode, TupleNode, ProjectionNode,
                          OpenNode, ArgumentNode, CloseNode, BranchNode, GlobalNode, ApplyNode,
                          ConstructNode, ReferenceNode, DraftNode>;

struct Binding {
  Node node;
  std::vector<ValueId> operands;  // Earlier bindings.
  Type type;
  // For a call, the names of the model's nodes that it came from.
  std::vector<std::string> sources;

  // Null unless the node is a T.
  template <typename T>
  const T* As() const {
    return std::get_if<T>(&node);
  }
  // Null unless this is a call of `op`.
  const CallNode* AsCall(Op op) const {
    const auto* call = As<CallNode>();
    return call != nullptr && call->op == op ? call : nullptr;
  }

  friend bool operator==(const Binding&, const Binding&) = default;
};

struct Function {
  std::string name = "main";
  std::vector<Binding> bindings;  // The parameters come first.
  ValueId result = 0;
  // One for each tensor in the result, or none. See OutputNames.
  std::vector<std::string> output_names;
  std::vector<std::string> type_variables;

  // Appends a binding. InferTypes, in type_inference.h, fills in and checks its type.
  ValueId Add(Node node, std::vector<ValueId> operands = {}, Type type = Type::Unknown());

  const Binding& operator[](ValueId value) const { return bindings[value]; }
  int size() const { return static_cast<int>(bindings.size()); }
  std::span<const Binding> parameters() const;
  const Type& result_type() const { return bindings[result].type; }

  friend bool operator==(const Function&, const Function&) = default;
};

struct ConstructorDefinition {
  std::string name;
  std::vector<Type> fields;
  friend bool operator==(const ConstructorDefinition&, const ConstructorDefinition&) = default;
};

struct DataDefinition {
  std::string name;
  std::vector<std::string> variables;
  std::vector<ConstructorDefinition> constructors;
  friend bool operator==(const DataDefinition&, const DataDefinition&) = default;
};

struct Module {
  std::vector<Function> functions;
  std::vector<DataDefinition> data_types;

  // Null if there is none.
  const Function* Find(std::string_view name) const;
  const DataDefinition* FindData(std::string_view name) const;
  // A verified module has one.
  const Function& main() const { return *Find("main"); }
  Function& main();

  friend bool operator==(const Module&, const Module&) = default;
};

// Looks a module's functions and constructors up by name. It borrows the module.
class ModuleIndex {
 public:
  struct Constructor {
    const DataDefinition* data = nullptr;
    int tag = 0;  // Its place among the data type's.

    const std::vector<Type>& fields() const { return data->constructors[tag].fields; }
  };

  explicit ModuleIndex(const Module& module);

  // -1, or null, if there is none.
  int PositionOf(std::string_view function) const;
  const Constructor* FindConstructor(std::string_view name) const;

 private:
  std::map<std::string, int, std::less<>> functions_;
  std::map<std::string, Constructor, std::less<>> constructors_;
};

// Whether a type has a `?`, or a call is dynamic.
bool HasOpenSize(const Function& function);

// Whether it only applies operators to tensors of known sizes.
bool IsDataflow(const Function& function);

// The function's own output names, or else "output" for one and "output0" onwards for several.
std::vector<std::string> OutputNames(const Function& function);

// How often each binding is an operand or the result.
std::vector<int> CountUses(const Function& function);

// Keeps these bindings, in this order. It must hold the result, and operands before their users.
Function SelectBindings(Function function, std::span<const ValueId> order);

// Copies a dataflow function's bindings to the end of `caller`, and gives its result.
ValueId Inline(const Function& callee, std::span<const ValueId> arguments, Function& caller);

// Adds the projections that take a value of this type apart, and gives what is not a tuple.
std::vector<ValueId> Unpack(ValueId value, Type type, Function& function);
// The inverse. It takes the values that it uses off the front of `leaves`.
ValueId Pack(std::span<const ValueId>& leaves, const Type& type, Function& function);

// Drops the bindings that a dataflow function's result does not need, except parameters.
Function RemoveUnused(Function function);

// All that this package needs to know of operators: gives a call's type, and puts its attributes in
// their checked form. Pass CheckCall, from compiler/ops/ops.h.
using CallRule = absl::StatusOr<Type> (*)(CallNode& call, std::span<const Type> operands);

}  // namespace hone
