// What the operators mean. Each is one function that checks a call and writes its stages. A call's
// type is the type of what that function wrote, so the two cannot disagree.
#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/size_checks.h"
#include "compiler/tensor/workload.h"

namespace hone::ops {

// The type rule. It also puts the call's attributes in their checked form, which op.h lists,
// unless the call is dynamic or an operand has a `?`: that form depends on the sizes.
absl::StatusOr<Type> CheckCall(CallNode& call, std::span<const Type> operands);

// What must hold of the symbols in a call and its operands' types.
absl::StatusOr<std::vector<SizeCheck>> ChecksOfCall(const CallNode& call,
                                                    std::span<const Type> operands);

// The plain call that a dynamic one is, given the elements of its last operand.
absl::StatusOr<CallNode> BindDynamicCall(const CallNode& call, const Sizes& values,
                                         SizeChecks& checks);

// Adds the stages of `call` to `builder`, and returns its result, or the fields of its tuple.
// A result may be one of the operands.
absl::StatusOr<std::vector<TensorRef>> DefineCall(const CallNode& call,
                                                  std::span<const TensorRef> operands,
                                                  WorkloadBuilder& builder);

// The workload of one call, with a dense input for each operand and an output for each result.
absl::StatusOr<Workload> WorkloadOfCall(const CallNode& call, std::span<const Type> operands);

enum class OpFamily : uint8_t {
  kElementwise,  // Broadcasts its operands. No attribute names an axis.
  kAlongAxis,    // bias_add, prelu and dropout.
  kReshape,      // Keeps the elements in row-major order.
  kMovement,     // Copies or fills: transpose, slices, concatenate, pad and the like.
  kGather,       // Reads at indices that are data.
  kRoutine,      // No formula of each element: scatter, order, running sum and the like.
  kCheck,        // Can fail the run (see checks.h), or reads its context.
  kReduction,
  kNormalization,
  kProduct,
  kConvolution,
  kPool,
  kComposite,  // Several reductions in a row: attention, and products of quantised blocks.
};
OpFamily FamilyOf(Op op);

}  // namespace hone::ops
