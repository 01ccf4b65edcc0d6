// The default pool, whose threads serve all the models of a process that want as many.
#pragma once

#include "runtime/hone.h"

namespace hone::runtime {

// Release it like any other. The threads end with the last such pool.
HoneStatus JoinSharedPool(int threads, HonePool** pool, HoneError* error);

}  // namespace hone::runtime
