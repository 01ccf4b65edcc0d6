// Types for calls whose operands have `?` sizes.
#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone {

// An operator's definition takes only known sizes, so this asks `rule` about samples. A size of the
// result is `?` if it differs between the samples that the rule accepts.
absl::StatusOr<Type> TypeWithOpenSizes(const CallNode& call, std::span<const Type> operands,
                                       CallRule rule);

}  // namespace hone
