// Spelling patterns, and finding the values that none of a match's patterns covers.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone {

// `variable` names each of its variables in turn.
std::string SpellPattern(const Pattern& pattern, absl::FunctionRef<std::string()> variable);

// The first few. A wildcard is expanded only as far as `patterns`, which have one type, require.
absl::StatusOr<std::vector<Pattern>> UnmatchedPatterns(std::span<const Pattern> patterns,
                                                       const ModuleIndex& index);

}  // namespace hone
