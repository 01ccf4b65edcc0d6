#pragma once

#include <cstdint>

#include "absl/status/status.h"

namespace hone::driver {

// Fails if this machine's whole memory is less than `bytes`. A model's shapes can ask for any
// amount, so call it before allocating by them.
absl::Status CheckFitsInMemory(int64_t bytes);

}  // namespace hone::driver
