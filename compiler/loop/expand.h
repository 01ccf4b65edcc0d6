#pragma once

#include "compiler/loop/kernel.h"

namespace hone::loop {

// Writes out the unrolled loops and turns the vectorized ones into explicit vectors and masks.
// What is left is what a back end prints.
Kernel Expand(Kernel kernel);

}  // namespace hone::loop
