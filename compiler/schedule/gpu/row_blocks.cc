#include "compiler/schedule/gpu/row_blocks.h"

#include <algorithm>

namespace hone::schedule {

Expr PieceOf(const Expr& whole, int64_t size, const Expr& index) {
  if (whole.AsInt().value_or(size + 1) <= size) return whole;
  return whole.Is(ExprKind::kInt) && whole.int_value() % size == 0
             ? Expr(size)
             : Min(whole - index * size, size);
}

RowBlocks::RowBlocks(const Launch& launch)
    : launch_(launch), rows_(FindSharedRows(launch.jobs)), grid_(rows_.extents) {
  if (grid_.empty()) return;
  height_ = std::clamp<int64_t>(grid_.back().AsInt().value_or(launch.rows), 1, launch.rows);
  grid_.back() = CeilDiv(grid_.back(), height_);
}

Box RowBlocks::PartOfJob(size_t job, const Expr& block) const {
  Box box(launch_.jobs[job].Shape());
  if (grid_.empty()) return box;
  const std::vector<int>& axes = rows_.axes[job];
  for (size_t i = 0; const Expr& index : Unflatten(block, grid_)) {
    box.origin[axes[i]] = index;
    box.extents[axes[i++]] = 1;
  }
  box.extents[axes.back()] = PieceOf(rows_.extents.back(), height_, box.origin[axes.back()]);
  box.origin[axes.back()] = box.origin[axes.back()] * height_;
  return box;
}

Box RowBlocks::PartOfTensor(size_t job, const Job::Write& write, const Tensor& tensor,
                            const Expr& block, const Expr& first_key) const {
  const Box part = PartOfJob(job, block);
  const std::optional<Job::Sweep>& sweep = launch_.jobs[job].sweep;
  Box box(tensor.shape);
  for (size_t d = 0; d < box.extents.size(); ++d) {
    for (const int axis : rows_.axes[job]) {
      if (write.indices[d] != Axis(axis)) continue;
      box.origin[d] = part.origin[axis];
      box.extents[d] = axis == rows_.axes[job].back() ? height_ : 1;
    }
    if (sweep && write.indices[d] == Axis(sweep->key_axis)) {
      box.origin[d] = first_key;
      box.extents[d] = sweep->chunk;
    }
  }
  return box;
}

std::set<int> KeptTensors(const Workload& workload, const std::vector<Launch>& launches) {
  std::set<int> kept;
  for (const Launch& launch : launches) {
    if (launch.jobs.size() < 2) continue;
    std::set<int> read_elsewhere;
    for (const Launch& other : launches) {
      if (&other == &launch) continue;
      for (const Job& job : other.jobs) {
        for (const Expr& read : job.Reads()) read_elsewhere.insert(read.id());
      }
    }
    const RowBlocks blocks(launch);
    int64_t room = blocks.count() == 0 ? -1 : kMostKeptBytes;
    for (size_t job = 0; job < launch.jobs.size() && room >= 0; ++job) {
      for (const Job::Write& write : launch.jobs[job].writes) {
        const Tensor& tensor = workload.tensors[write.tensor];
        const Expr bytes = CountElements(blocks.PartOfTensor(job, write, tensor, 0, 0).extents) *
                           ByteWidth(tensor.type);
        if (tensor.role != TensorRole::kTemporary || read_elsewhere.contains(write.tensor) ||
            launch.jobs[job].border || bytes.AsInt().value_or(room + 1) > room) {
          continue;
        }
        kept.insert(write.tensor);
        room -= bytes.int_value();
      }
    }
  }
  return kept;
}

}  // namespace hone::schedule
