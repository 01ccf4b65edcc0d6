#pragma once

#include <cstdint>

#include "runtime/hone.h"
#include "runtime/vm_code.h"
#include "runtime/vm_heap.h"

namespace hone::runtime {

// Runs a segment's size code. Its input i is frame[ports[i]].
HoneStatus ComputeSizes(const VmSegment& segment, VmValue* const* frame, const int32_t* ports,
                        int64_t* sizes, HoneError* error);

}  // namespace hone::runtime
