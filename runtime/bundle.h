// A bundle is a static model as an object file. Its caller owns all memory and threads.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/system.h"

namespace hone::runtime {

// Each bundle renames "hone_bundle" in its two functions.
inline constexpr const char* kBundlePrefix = "hone_bundle";

// The status of a run that a check fails, and what it leaves at the start of the workspace.
inline constexpr int kBundleOutOfRange = 3;
struct BundleFailure {
  const char* what;
  int64_t value;
  int64_t low;
  int64_t end;
};

// A workspace holds the arena, the kernels' arguments and each thread's scratch.
struct BundleLayout {
  constexpr BundleLayout(size_t arena_bytes, size_t argument_count, size_t scratch_bytes)
      : arguments(RoundUp(arena_bytes, kCacheLineBytes)),
        scratch(arguments + RoundUp(argument_count * sizeof(void*), kCacheLineBytes)),
        thread_bytes(RoundUp(scratch_bytes, kCacheLineBytes)) {}

  // With room to align its start.
  constexpr size_t shared_bytes() const { return scratch + kCacheLineBytes; }

  size_t arguments;
  size_t scratch;
  size_t thread_bytes;
};

}  // namespace hone::runtime
