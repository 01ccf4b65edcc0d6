// The contents of a trial's buffers, and where in the memory hierarchy they are.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "host/thread_pool.h"
#include "runtime/hone.h"
#include "support/random.h"
#include "support/random_integers.h"

namespace hone::rpc {

using Memory = std::span<std::byte>;

// Floats from [low, high), and integers and booleans from their range.
absl::Status FillRandomly(Memory memory, HoneDataType type, float low, float high,
                          const IntegerRange& integers, Random& random);

// The state in which a network's earlier kernels would leave the caches. All is aligned to 64
// bytes.
struct CacheState {
  std::span<const Memory> flushed;  // In no cache.
  Memory scrub;                     // Read by every thread, to push all else out of L1 and L2.
  std::span<const Memory> written;  // Just written, in contiguous shares, by the pool's threads.
};

// Changes no data. Leaves all of the pool's threads awake.
absl::Status ArrangeCaches(const CacheState& state, host::ThreadPool& pool);

}  // namespace hone::rpc
