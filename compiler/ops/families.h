// Each family's source file gives the definitions of its own operators, and null for the others.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/graph/op.h"
#include "compiler/ops/op_call.h"

namespace hone::ops {

Definition FindElementwise(Op op);
Definition FindAlongAxis(Op op);
Definition FindReshape(Op op);
Definition FindMovement(Op op);
Definition FindGather(Op op);
Definition FindRoutine(Op op);
Definition FindCheck(Op op);
Definition FindReduction(Op op);
Definition FindNormalization(Op op);
Definition FindProduct(Op op);
Definition FindConvolution(Op op);
Definition FindPool(Op op);
Definition FindComposite(Op op);

absl::Status DefineUpdateCache(OpCall& call);
absl::Status DefineCausalAttention(OpCall& call);

// Returns `formula` of each element of the broadcast operands.
absl::Status MapElements(OpCall& call, absl::FunctionRef<Expr(const std::vector<Expr>&)> formula);

}  // namespace hone::ops
