// How many bytes a nest moves between the levels of the cache.
#pragma once

#include <array>

#include "compiler/loop/kernel.h"
#include "compiler/loop/profile.h"
#include "compiler/target/target.h"

namespace hone::loop {

// For one thread's share of a phase.
struct MemoryCost {
  struct Bytes {
    double weights = 0;
    double data = 0;

    double total() const { return weights + data; }
  };
  Bytes into_l1;
  Bytes into_l2;
  Bytes touched;  // Each byte once.
  // Into caches of half of L1, three times L1 and half of L2. They show how narrowly a nest fits.
  std::array<Bytes, 3> into_other_sizes;
  // Of weights. Its first pass comes before any work that could hide the wait for it.
  double first_panel_bytes = 0;
  double all_weights = 0;  // Of all threads together, each byte once.
};

MemoryCost CountTraffic(const Kernel& kernel, const Profile& phase, const Target& target);

}  // namespace hone::loop
