#pragma once

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::passes {

// Turns (x - mean) / sqrt(variance + epsilon), with any scale and shift, into nn.layer_norm.
absl::StatusOr<Function> RecognizeLayerNorm(const Function& function);

}  // namespace hone::passes
