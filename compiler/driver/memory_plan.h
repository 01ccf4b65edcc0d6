// Places buffers in one arena, so that those never alive together share memory.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace hone::driver {

inline constexpr int64_t kBufferAlignment = 64;

constexpr int64_t AlignedSize(int64_t bytes) {
  return (bytes + kBufferAlignment - 1) / kBufferAlignment * kBufferAlignment;
}

// A buffer that is alive from step `first` to step `last`, both included.
struct Lifetime {
  int64_t bytes = 0;
  int first = 0;
  int last = 0;
};

struct MemoryPlan {
  std::vector<int64_t> offsets;  // For each buffer, a multiple of kBufferAlignment.
  int64_t arena_bytes = 0;
};

// Prefers the memory that was freed last, since the caches still hold it. Takes O(n log n) time.
MemoryPlan PlanMemory(std::span<const Lifetime> buffers);

// Prefers the smallest arena, for a processor that has no cache.
MemoryPlan PlanMemoryTightly(std::span<const Lifetime> buffers);

}  // namespace hone::driver
