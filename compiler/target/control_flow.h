// What a model holds, beside its kernels, if the runtime's VM decides which of them run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/vm_code.h"

namespace hone {

struct ControlFlow {
  // The next `call_count` of the model's calls. Its inputs and then its outputs are the slots.
  struct Segment {
    size_t call_count = 0;
    size_t input_count = 0;
    std::vector<int64_t> output_bytes;
  };

  std::vector<int32_t> code;
  std::vector<runtime::VmFunction> functions;
  size_t constant_count = 0;  // The code's own, which are the model's first.
  std::vector<Segment> segments;
};

}  // namespace hone
