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

// The tasks of the phase before that a task must wait for. None if `begin` is not below `end`.
struct TaskRange {
  uint16_t begin = 0;
  uint16_t end = 0;
};

// For each phase, a range for each of its tasks, or null if they wait for all. May be null itself.
using Waits = const TaskRange* const*;

// The most that either of the two phases may have.
inline constexpr int64_t kMostAwaitedTasks = 1024;

}  // namespace hone::runtime
