// How a tile walks through each of its buffers: what the count of cache misses leaves out.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "compiler/loop/instruction_cost.h"
#include "compiler/loop/kernel.h"
#include "compiler/target/target.h"

namespace hone::loop {

// How many of the loops round a tile are described, from the inside.
inline constexpr size_t kDescribedLoops = 3;

// The depths of those loops that repeat, innermost first. Where there are too few, the outermost
// stands for the rest.
std::array<size_t, kDescribedLoops> RepeatingLoops(const TileCost& tile);

struct AccessPattern {
  int buffer = 0;
  bool is_store = false;
  // In one run of the tile.
  double instructions = 0;
  double divisions = 0;  // In its offset.
  bool is_vector = false;
  bool is_misaligned = false;  // Its vectors straddle cache lines.

  // A hardware prefetcher follows a few streams. These are how many the tile has, and how far each
  // runs before it jumps.
  double streams = 1;
  double stream_bytes = 0;

  // For each of RepeatingLoops: the bytes touched, and how many lines share a set of L1.
  std::array<double, kDescribedLoops> bytes = {};
  std::array<double, kDescribedLoops> ways = {};

  // What one thread touches in the phase, and the part of it that another core is likely to hold.
  double thread_bytes = 0;
  double foreign_bytes = 0;
};

// One for each buffer in memory.
std::vector<AccessPattern> DescribeAccesses(const Kernel& kernel, const TileCost& tile,
                                            const Target& target);

// What one thread reads and writes in a phase that another core is likely to hold.
double ForeignBytes(const Kernel& kernel, const InstructionCost& phase, const Target& target);

// The lines that a tile misses in a cache of this size, because the rows of a panel that it sums
// over lie so far apart that they fall into few of its sets.
double ConflictMisses(const Kernel& kernel, const TileCost& tile, int64_t cache_bytes);

}  // namespace hone::loop
