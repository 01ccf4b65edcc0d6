// Where generated code meets the runtime.
#pragma once

#include <cstdint>

namespace hone::runtime {

using PhaseFunction = void (*)(void* const* arguments, const int64_t* symbols, void* scratch,
                               int64_t task);

// Calls of `function` for tasks 0 to `tasks` - 1, in any order and on any threads.
struct Phase {
  PhaseFunction function = nullptr;
  void* const* arguments = nullptr;
  const int64_t* symbols = nullptr;
  int64_t tasks = 0;
};

}  // namespace hone::runtime
