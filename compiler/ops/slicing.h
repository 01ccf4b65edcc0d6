// The operators of the movement family that take parts of a tensor, or extend it.
#pragma once

#include "absl/status/status.h"
#include "compiler/ops/op_call.h"

namespace hone::ops {

absl::Status DefineStridedSlice(OpCall& call);
absl::Status DefineSplit(OpCall& call);
absl::Status DefinePad(OpCall& call);

}  // namespace hone::ops
