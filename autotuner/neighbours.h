// Finds the tuned workloads that are most like an untuned one.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "autotuner/database/database.h"
#include "compiler/tensor/workload.h"

namespace hone::autotuner {

// Two workloads are alike if their longest stages have the same axes, and the more so the nearer
// the extents of those, their numbers of stages and their threads are.
class NeighbourIndex {
 public:
  // Borrows `tuned`, and leaves out those whose definitions cannot be read.
  explicit NeighbourIndex(std::span<const TunedWorkload> tuned);

  // Up to `count`, the nearest first.
  std::vector<const TunedWorkload*> Nearest(const Workload& workload, int threads,
                                            size_t count) const;

 private:
  struct Outline {
    Outline(const Workload& workload, int threads);

    int rank = 0;
    std::vector<double> logarithms;  // Of the extents, the threads and the number of stages.
    const TunedWorkload* tuned = nullptr;
  };

  std::vector<Outline> outlines_;
};

}  // namespace hone::autotuner
