// The thread pool.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/hone.h"
#include "runtime/phase.h"

namespace hone::runtime {

// Phases to run in order, each after all tasks of the one before.
struct Job {
  const Phase* phases = nullptr;
  size_t phase_count = 0;
  std::byte* scratch = nullptr;  // Thread i gets `scratch + i * scratch_stride`.
  size_t scratch_stride = 0;
  int64_t* nanoseconds = nullptr;  // If set, receives the duration of each phase that has tasks.
};

// Changes with the layout of HonePool, Job or Phase.
inline constexpr int kPoolVersion = 1;

HoneStatus CreatePool(int threads, bool pin, HonePool** pool, HoneError* error);

// Only a pool that this library made lets phases overlap.
void RunOn(HonePool& pool, const Job& job, Waits waits);

}  // namespace hone::runtime

// All that a context knows of a pool, so that one library's pool can serve another's models.
struct HonePool {
  int version;
  int threads;
  // Any threads may call this at once. Denormals are flushed to zero meanwhile.
  void (*run)(HonePool* pool, const hone::runtime::Job& job);
  void (*release)(HonePool* pool);
};

namespace hone::runtime {

class Crew;

// One library's hold on a crew. CreatePool makes these.
struct Pool : HonePool {
  Crew* crew;

  static Pool Of(Crew& crew);
};

// Gives `created` as `*pool` once it has its workers, or else releases it.
HoneStatus StartPool(Pool* created, HonePool** pool, HoneError* error);

}  // namespace hone::runtime
