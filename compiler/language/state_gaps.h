// The sequences of a batch may differ in length. A run appends after the longest all the same, so
// the others have a *gap* before their new rows. Attention skips it, and the runtime closes it once
// the run has succeeded.
#pragma once

#include <optional>
#include <set>

#include "compiler/graph/graph.h"

namespace hone::language {

// The attentions that read these values. Nothing, unless each value is an `update_cache` that only
// attention and the function's result use.
std::optional<std::set<ValueId>> FindReadersOfGaps(const Function& function,
                                                   const std::set<ValueId>& growths);

}  // namespace hone::language
