#pragma once

#include "absl/status/status.h"
#include "compiler/loop/kernel.h"

namespace hone::loop {

// Checks the scope of variables, the types and lanes of memory accesses, that nothing writes an
// input, and that each kind of loop stands where it may.
absl::Status Verify(const Kernel& kernel);

}  // namespace hone::loop
