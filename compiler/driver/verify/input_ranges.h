// Which integers a model can be fed when nobody gives it inputs.
#pragma once

#include <vector>

#include "compiler/graph/graph.h"
#include "support/random_integers.h"

namespace hone::driver {

struct InputRanges {
  IntegerRange plain;  // An index covers its axis. Anything else is 0 or 1, as a mask must be.
  IntegerRange wide;   // All that the model accepts, unless it takes a size or a count from there.
};

// For each of the function's parameters, which are tensors.
std::vector<InputRanges> FindInputRanges(const Function& main);

}  // namespace hone::driver
