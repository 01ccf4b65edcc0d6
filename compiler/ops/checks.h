// What a call demands of its operands' values. A definition gives a harmless result for any values,
// so kernels never branch on a failure. The demand is checked beside them, and fails the run.
#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "compiler/graph/graph.h"
#include "compiler/tensor/array.h"

namespace hone::ops {

// Each element of an operand must be at least `low`, and below `end`.
struct Demand {
  int operand = 0;
  Size low;
  Size end;
  std::string what;         // Such as "the index".
  bool shows_range = true;  // If not, `what` is the whole complaint.
};

// For a call that is not dynamic, and whose first operand has these sizes.
std::optional<Demand> DemandOf(const CallNode& call, const Sizes& data);
std::optional<Demand> DemandOf(const Function& function, const Binding& binding);

// "node 'embed'", or else the operator's name.
std::string PlaceOf(const Binding& call);

// The message is the one that a compiled model gives, without the place.
absl::Status Enforce(const Demand& demand, const Array& operand);

}  // namespace hone::ops
