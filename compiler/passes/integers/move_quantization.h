#pragma once

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::passes {

// Keeps activations narrow: quantises ahead of max pools, reshapes and concatenations, and drops a
// quantisation that only undoes a dequantisation. An int8 tensor that is only ever dequantised
// becomes uint8, which is what x86 multiplies by. No result changes.
absl::StatusOr<Function> MoveQuantization(const Function& function);

}  // namespace hone::passes
