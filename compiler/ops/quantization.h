// Definitions of the operators on quantised tensors, which op.h describes.
#pragma once

#include "absl/status/status.h"
#include "compiler/ops/op_call.h"

namespace hone::ops {

absl::Status DefineQuantize(OpCall& call);
absl::Status DefineDequantize(OpCall& call);
absl::Status DefineSubtractZero(OpCall& call);
absl::Status DefineDequantizeBlocks(OpCall& call);
absl::Status DefineDenseBlocks(OpCall& call);

}  // namespace hone::ops
