// Writes and rewrites functions, inferring types on the way.
#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::ops {

//   GraphBuilder builder;
//   ValueId x = builder.Parameter("x", Type::Tensor(DType::kFloat32, {2, 3}));
//   HONE_ASSIGN_OR_RETURN(ValueId y, builder.Call(Op::kSum, {x}, {{"axis", Ints{1}}}));
//   return std::move(builder).Finish(y, {"y"});
//
// A step that fails adds nothing, and the builder stays usable.
class GraphBuilder {
 public:
  // The calls added from now on come from these nodes of the model.
  void SetSources(std::vector<std::string> sources) { sources_ = std::move(sources); }

  ValueId Parameter(std::string name, Type type);
  ValueId Constant(Array value);
  ValueId Scalar(DType type, double value);
  absl::StatusOr<ValueId> Call(Op op, std::vector<ValueId> operands, Attributes attributes = {});
  absl::StatusOr<ValueId> Tuple(std::vector<ValueId> fields);
  // Looks through a tuple that was built here.
  absl::StatusOr<ValueId> Projection(ValueId tuple, int index);
  // Adds a binding with its own sources, inferring its type afresh.
  absl::StatusOr<ValueId> Add(Binding binding);

  // Adds a binding of any kind as it is, for InferTypes to check.
  ValueId Append(Binding binding);
  // Takes back all but the first `size` bindings.
  void Truncate(int size) { function_.bindings.resize(size); }

  // References to bindings last until the next one is added.
  const Binding& operator[](ValueId value) const { return function_[value]; }
  const Function& function() const { return function_; }
  Type TypeOf(ValueId value) const { return function_[value].type; }
  // Null unless `value` is a constant.
  const Array* ConstantOf(ValueId value) const;

  // A verified function named "main". Parameters move to the front, which may renumber values.
  absl::StatusOr<Function> Finish(ValueId result, std::vector<std::string> output_names = {}) &&;

 private:
  Function function_;
  std::vector<std::string> sources_;
};

// Gives the new value that stands for the old function's value `old`. `binding` is a copy of that
// one with its operands already replaced by theirs, so `builder.Add(binding)` keeps it as it is.
// The builder's sources are the binding's.
using BindingRewrite = absl::FunctionRef<absl::StatusOr<ValueId>(
    GraphBuilder& builder, const Binding& binding, ValueId old)>;

// Rebuilds a function in order, parameters included, and drops what its result no longer needs.
absl::StatusOr<Function> RewriteFunction(const Function& function, BindingRewrite rewrite);

}  // namespace hone::ops
