// How a launch of several jobs gives rows to its blocks, and what stays in their shared memory.
#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "compiler/schedule/gpu/block_builder.h"
#include "compiler/schedule/gpu/gpu_schedule.h"

namespace hone::schedule {

// A launch passes results between its jobs in shared memory up to this size, then in global memory.
inline constexpr int64_t kMostKeptBytes = 24 << 10;

// The size of piece `index`, where all but the last have `size`.
Expr PieceOf(const Expr& whole, int64_t size, const Expr& index);

class RowBlocks {
 public:
  explicit RowBlocks(const Launch& launch);

  Expr count() const { return CountElements(grid_); }
  Box PartOfJob(size_t job, const Expr& block) const;
  // As large as any block's. In a sweep, a key's results start at `first_key`.
  Box PartOfTensor(size_t job, const Job::Write& write, const Tensor& tensor, const Expr& block,
                   const Expr& first_key) const;

 private:
  const Launch& launch_;
  SharedRows rows_;
  std::vector<Expr> grid_;
  int64_t height_ = 1;
};

// The temporaries that never leave their block, and that fit its shared memory.
std::set<int> KeptTensors(const Workload& workload, const std::vector<Launch>& launches);

}  // namespace hone::schedule
