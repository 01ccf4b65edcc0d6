#pragma once

#include "compiler/loop/kernel.h"
#include "compiler/target/target.h"

namespace hone::loop {

// Writes out the unrolled loops and turns the vectorized ones into explicit vectors and masks.
// What is left is what a back end prints.
Kernel Expand(Kernel kernel);

// Puts in place of each Either what the target can run.
Kernel ChooseInstructions(Kernel kernel, const Target& target);

}  // namespace hone::loop
