// A decoder or a recurrent layer mostly runs on one row at a time, for which the kernels that suit
// many rows are poor. So its segment gets a version in which the sizes that count the rows are 1.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/language/bytecode.h"
#include "compiler/passes/assign_symbols.h"

namespace hone::driver {

// Whether the segment has layers, and runs in a loop or adds to a cache.
bool TakesSteps(const language::Segment& segment);

// For each segment, whether it takes steps or has weights of one that does.
std::vector<bool> FindSharersOfWeights(std::span<const language::Segment> segments);

// Nothing, if its rows are no sizes of its inputs, or cannot be 1.
absl::StatusOr<std::optional<passes::SymbolicFunction>> WriteSingleRowVersion(
    const Function& segment, passes::SizeAssumptions assumed);

}  // namespace hone::driver
