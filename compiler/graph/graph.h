// The graph language: typed functions whose bodies are flat lists of bindings.
#pragma once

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

// A tensor that the caller passes.
struct ParameterNode {
  std::string name;  // The model's own: any text, unique in its function.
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

using Node = std::variant<ParameterNode, ConstantNode, CallNode, TupleNode, ProjectionNode>;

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

  const Binding& operator[](ValueId value) const { return bindings[value]; }
  int size() const { return static_cast<int>(bindings.size()); }
  std::span<const Binding> parameters() const;
  const Type& result_type() const { return bindings[result].type; }

  friend bool operator==(const Function&, const Function&) = default;
};

struct Module {
  std::vector<Function> functions;

  // Null if there is none.
  const Function* Find(std::string_view name) const;
  // A verified module has one.
  const Function& main() const { return *Find("main"); }
  Function& main();

  friend bool operator==(const Module&, const Module&) = default;
};

// The function's own output names, or else "output" for one and "output0" onwards for several.
std::vector<std::string> OutputNames(const Function& function);

// How often each binding is an operand or the result.
std::vector<int> CountUses(const Function& function);

// Keeps these bindings, in this order. It must hold the result, and operands before their users.
Function SelectBindings(Function function, std::span<const ValueId> order);

// Drops the bindings that the result does not need, except parameters.
Function RemoveUnused(Function function);

// All that this package needs to know of operators: gives a call's type, and puts its attributes in
// their checked form. Pass CheckCall, from compiler/ops/ops.h.
using CallRule = absl::StatusOr<Type> (*)(CallNode& call, std::span<const Type> operands);

}  // namespace hone
