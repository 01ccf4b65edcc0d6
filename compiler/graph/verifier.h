#pragma once

#include "absl/status/status.h"
#include "compiler/graph/graph.h"

namespace hone {

// Checks the order of bindings and the names, and that every type is the one its rule gives.
// A function by itself must be dataflow.
absl::Status Verify(const Function& function, CallRule rule);
absl::Status Verify(const Module& module, CallRule rule);

// The part of Verify that concerns the names of inputs and outputs.
absl::Status VerifyNames(const Function& function);

// Sets the type of a binding that could come next in `function`, and checks its attributes.
absl::Status InferType(Binding& binding, const Function& function, CallRule rule);

}  // namespace hone
