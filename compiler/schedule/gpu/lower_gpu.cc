// Each launch becomes a phase. A single job's pieces are its blocks. With several jobs, each block
// takes some rows, and works through every job's pieces of those.
#include "compiler/schedule/gpu/lower_gpu.h"

#include <algorithm>
#include <set>
#include <utility>
#include <variant>
#include <vector>

#include "compiler/schedule/gpu/gpu_schedule.h"
#include "compiler/schedule/gpu/mappings.h"
#include "compiler/schedule/rewrites/constants.h"
#include "compiler/schedule/storage.h"
#include "compiler/tensor/integer_math.h"
#include "support/status.h"

namespace hone::schedule {
namespace {

absl::StatusOr<Tiling> Cut(const Launch& launch, size_t job, const Box& box,
                           BlockBuilder& builder) {
  absl::StatusOr<Tiling> tiling = std::visit(
      [&](const auto& mapping) { return MapToThreads(launch.jobs[job], box, mapping, builder); },
      launch.mappings[job]);
  HONE_RETURN_IF_ERROR(
      At(absl::StrCat("the schedule of t", launch.jobs[job].name()), tiling.status()));
  return tiling;
}

// All blocks share the work, as two slabs for each axis.
loop::StatementPtr FillBorder(const Job& job, int64_t blocks, const Expr& block,
                              BlockBuilder& builder) {
  if (!job.border) return nullptr;
  const int tensor = job.writes[0].tensor;
  const int64_t threads = blocks * builder.threads();
  std::vector<int64_t> shape;
  for (const Expr& extent : builder.workload().tensors[tensor].shape) {
    shape.push_back(extent.int_value());
  }
  Box slab(shape);
  std::vector<loop::StatementPtr> slabs;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t low = job.border->low[axis].int_value();
    const int64_t high = job.border->high[axis].int_value();
    for (const auto& [begin, end] : {std::pair<int64_t, int64_t>(0, low), {high, shape[axis]}}) {
      slab.origin[axis] = begin;
      slab.extents[axis] = end - begin;
      const int64_t count = CountElements(slab.extents);
      slabs.push_back(
          builder.Loop(CeilDivInt(count, threads), loop::LoopKind::kSerial, [&](const Expr& round) {
            const Expr index = round * threads + block * builder.threads() + builder.thread();
            return builder.When(Less(index, count),
                                builder.PutElement(tensor, PointIn(slab, index), job.border->fill));
          }));
    }
    slab.origin[axis] = low;
    slab.extents[axis] = high - low;
  }
  return loop::MakeBlock(slabs);
}

// How a launch of several jobs gives rows to its blocks.
class RowBlocks {
 public:
  explicit RowBlocks(const Launch& launch)
      : launch_(launch), rows_(FindSharedRows(launch.jobs)), grid_(rows_.extents) {
    if (grid_.empty()) return;
    height_ = std::clamp<int64_t>(grid_.back(), 1, launch.rows);
    grid_.back() = CeilDivInt(grid_.back(), height_);
  }

  int64_t count() const { return CountElements(grid_); }

  Box PartOfJob(size_t job, const Expr& block) const {
    Box box(launch_.jobs[job].Shape());
    if (grid_.empty()) return box;
    const std::vector<int>& axes = rows_.axes[job];
    for (size_t i = 0; const Expr& index : Unflatten(block, grid_)) {
      box.origin[axes[i]] = index;
      box.extents[axes[i++]] = 1;
    }
    // The last block repeats some rows, so that all have the same size.
    box.origin[axes.back()] =
        Min(box.origin[axes.back()] * height_, rows_.extents.back() - height_);
    box.extents[axes.back()] = height_;
    return box;
  }

  Box PartOfTensor(size_t job, const Job::Write& write, const Tensor& tensor,
                   const Expr& block) const {
    const Box part = PartOfJob(job, block);
    Box box(std::vector<int64_t>(tensor.shape.size()));
    for (size_t d = 0; d < box.extents.size(); ++d) {
      box.extents[d] = tensor.shape[d].int_value();
      for (const int axis : rows_.axes[job]) {
        if (write.indices[d] != Axis(axis)) continue;
        box.origin[d] = part.origin[axis];
        box.extents[d] = part.extents[axis];
      }
    }
    return box;
  }

 private:
  const Launch& launch_;
  SharedRows rows_;
  std::vector<int64_t> grid_;
  int64_t height_ = 1;
};

// The temporaries that never leave their block, and that fit its shared memory.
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
        const int64_t bytes = CountElements(blocks.PartOfTensor(job, write, tensor, 0).extents) *
                              ByteWidth(tensor.type);
        if (tensor.role != TensorRole::kTemporary || read_elsewhere.contains(write.tensor) ||
            launch.jobs[job].border || bytes > room) {
          continue;
        }
        kept.insert(write.tensor);
        room -= bytes;
      }
    }
  }
  return kept;
}

absl::StatusOr<loop::Phase> LowerOneJob(const Launch& launch, BlockBuilder& builder) {
  const Job& job = launch.jobs[0];
  HONE_ASSIGN_OR_RETURN(const Tiling tiling, Cut(launch, 0, Box(job.Shape()), builder));
  if (tiling.count == 0) return loop::Phase();
  return builder.MakePhase(tiling.count, [&](const Expr& block) {
    return loop::MakeBlock({FillBorder(job, tiling.count, block, builder), tiling.compute(block)});
  });
}

absl::StatusOr<loop::Phase> LowerRows(const Launch& launch, const std::set<int>& kept,
                                      BlockBuilder& builder) {
  const RowBlocks blocks(launch);
  if (blocks.count() == 0) return loop::Phase();
  absl::Status status;
  loop::Phase phase =
      builder.MakePhase(blocks.count(), [&](const Expr& block) -> loop::StatementPtr {
        std::vector<loop::StatementPtr> statements;
        for (size_t i = 0; i < launch.jobs.size(); ++i) {
          for (const Job::Write& write : launch.jobs[i].writes) {
            if (!kept.contains(write.tensor)) continue;
            const Tensor& tensor = builder.workload().tensors[write.tensor];
            builder.Keep(write.tensor, blocks.PartOfTensor(i, write, tensor, block));
          }
          const absl::StatusOr<Tiling> tiling = Cut(launch, i, blocks.PartOfJob(i, block), builder);
          status.Update(tiling.status());
          if (!status.ok()) return nullptr;
          const int64_t mark = builder.Mark();
          statements.push_back(FillBorder(launch.jobs[i], blocks.count(), block, builder));
          // Only a spread leaves no shared memory for its next piece to overwrite.
          const bool is_spread = std::holds_alternative<Spread>(launch.mappings[i]);
          statements.push_back(
              builder.Loop(tiling->count, loop::LoopKind::kSerial, [&](const Expr& piece) {
                return loop::MakeBlock(
                    {tiling->compute(piece), is_spread ? nullptr : loop::MakeBarrier()});
              }));
          if (is_spread && i + 1 < launch.jobs.size()) statements.push_back(loop::MakeBarrier());
          builder.Release(mark);
        }
        return loop::MakeBlock(statements);
      });
  HONE_RETURN_IF_ERROR(status);
  return phase;
}

}  // namespace

bool IsGpuTrace(const Trace& trace) {
  return std::ranges::count(trace.steps, "launch", &Step::primitive) != 0;
}

absl::StatusOr<LoweredWorkload> LowerForGpu(const Workload& workload, const Trace& trace) {
  GpuSchedule schedule(workload);
  for (const Step& step : trace.steps) HONE_RETURN_IF_ERROR(schedule.Apply(step));
  HONE_RETURN_IF_ERROR(schedule.Validate());

  SplitWorkload split = SplitOffConstants(schedule.workload());
  const Workload& running = split.running;
  LoweredWorkload lowered{.prepare = std::move(split.preparing)};

  const std::set<int> kept = KeptTensors(running, schedule.launches());
  std::vector<int> global;
  for (const Job& job : schedule.Jobs()) {
    for (const Job::Write& write : job.writes) {
      const bool is_temporary = running.tensors[write.tensor].role == TensorRole::kTemporary;
      if (is_temporary && !kept.contains(write.tensor)) global.push_back(write.tensor);
    }
  }
  const Storage storage(running, split.prepared, global, lowered.kernel);
  for (const Launch& launch : schedule.launches()) {
    if (launch.jobs.empty()) continue;
    BlockBuilder builder(running, storage, lowered.kernel, launch.threads);
    HONE_ASSIGN_OR_RETURN(loop::Phase phase, launch.jobs.size() == 1
                                                 ? LowerOneJob(launch, builder)
                                                 : LowerRows(launch, kept, builder));
    if (phase.body != nullptr) lowered.kernel.phases.push_back(std::move(phase));
  }
  return lowered;
}

}  // namespace hone::schedule
