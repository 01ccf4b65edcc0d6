// The elementwise operators on angles. They are series in float64, so every target has them.
#pragma once

#include "absl/status/status.h"
#include "compiler/ops/op_call.h"

namespace hone::ops {

// Accurate for angles of up to 1e8. Beyond that, the error grows with the angle.
absl::Status DefineSineOrCosine(OpCall& call);
absl::Status DefineArctangent(OpCall& call);

}  // namespace hone::ops
