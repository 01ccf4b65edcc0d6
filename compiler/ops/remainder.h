#pragma once

#include "absl/status/status.h"
#include "compiler/ops/op_call.h"

namespace hone::ops {

// `mod` and `floor_mod`. For floats they are exact, however large the quotient.
absl::Status DefineRemainder(OpCall& call);

}  // namespace hone::ops
