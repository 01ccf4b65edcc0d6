// The online softmax. A block goes through attention's keys in chunks, and rescales its running
// sums whenever it meets a higher score, so that only one chunk's scores exist at a time.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/schedule/gpu/job.h"
#include "compiler/tensor/workload.h"

namespace hone::schedule {

// Tensors. The first axes of each are the rows.
struct SoftmaxSums {
  int scores = 0;
  int peaks = 0;          // The greatest score of each row.
  int weights = 0;        // exp(score - peak)
  std::vector<int> sums;  // Of the weights, by themselves or times something.
};

// If `weights` has that form, and nothing else needs all the scores.
std::optional<SoftmaxSums> MatchSoftmaxSums(const Workload& workload, int weights);

// Makes their stages neighbours, and gives the jobs that advance them by one chunk.
std::vector<Job> StartSweep(Workload& workload, const SoftmaxSums& softmax, int64_t chunk);

// The job for so many keys from `first` on. Of a key's own results, a box must choose those.
Job InChunk(Job job, const Expr& first, const Expr& count, const Expr& is_last);

// Gives a swept reduction's results their values before the first chunk.
Job BeforeSweep(const Job& job);

}  // namespace hone::schedule
