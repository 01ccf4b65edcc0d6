#pragma once

#include <string>

#include "support/random.h"

namespace hone {

// The text of a well-typed program that ends. It mixes closures, recursion, lists and references.
// Its @main takes tensors, and gives a tuple that starts with floats.
std::string RandomProgram(Random& random);

}  // namespace hone
