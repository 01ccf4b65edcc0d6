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
#include "compiler/schedule/gpu/row_blocks.h"
#include "compiler/schedule/gpu/sweep.h"
#include "compiler/schedule/rewrites/constants.h"
#include "compiler/schedule/storage.h"
#include "compiler/tensor/size.h"
#include "support/status.h"

namespace hone::schedule {
namespace {

absl::StatusOr<Tiling> Cut(const Job& job, const Mapping& mapping, const Box& box,
                           BlockBuilder& builder) {
  absl::StatusOr<Tiling> tiling =
      std::visit([&](const auto& own) { return MapToThreads(job, box, own, builder); }, mapping);
  HONE_RETURN_IF_ERROR(At(absl::StrCat("the schedule of t", job.name()), tiling.status()));
  return tiling;
}

// All blocks share the work, as two slabs for each axis.
loop::StatementPtr FillBorder(const Job& job, const Expr& blocks, const Expr& block,
                              BlockBuilder& builder) {
  if (!job.border) return nullptr;
  const int tensor = job.writes[0].tensor;
  const Expr threads = blocks * builder.threads();
  const std::vector<Expr>& shape = builder.workload().tensors[tensor].shape;
  Box slab(shape);
  std::vector<loop::StatementPtr> slabs;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Expr& low = job.border->low[axis];
    const Expr& high = job.border->high[axis];
    for (const auto& [begin, end] : {std::pair<Expr, Expr>(0, low), {high, shape[axis]}}) {
      if (begin == end) continue;
      slab.origin[axis] = begin;
      slab.extents[axis] = Size::Of(end - begin);
      const Expr count = CountElements(slab.extents);
      slabs.push_back(
          builder.Loop(CeilDiv(count, threads), loop::LoopKind::kSerial, [&](const Expr& round) {
            const Expr index = round * threads + block * builder.threads() + builder.thread();
            return builder.When(Less(index, count),
                                builder.PutElement(tensor, PointIn(slab, index), job.border->fill));
          }));
    }
    slab.origin[axis] = low;
    slab.extents[axis] = Size::Of(high - low);
  }
  return loop::MakeBlock(slabs);
}

loop::StatementPtr FillBorders(const Launch& launch, const Expr& blocks, const Expr& block,
                               BlockBuilder& builder) {
  std::vector<loop::StatementPtr> statements;
  for (const Job& job : launch.jobs) statements.push_back(FillBorder(job, blocks, block, builder));
  return loop::MakeBlock(statements);
}

// Where there may be no blocks, the borders need a launch of their own, which comes first.
std::vector<loop::Phase> MakeLaunch(const Launch& launch, const Expr& count, BlockBuilder& builder,
                                    BlockBuilder::Body work) {
  const Size blocks = Size::Of(count);
  std::vector<loop::Phase> phases;
  if (!blocks.IsAtLeast(1)) {
    const Size some = Max(blocks, 1);
    phases.push_back(builder.MakePhase(
        some, [&](const Expr& block) { return FillBorders(launch, some, block, builder); }));
  }
  if (blocks == 0) return phases;
  phases.push_back(builder.MakePhase(blocks, [&](const Expr& block) {
    return loop::MakeBlock(
        {blocks.IsAtLeast(1) ? FillBorders(launch, blocks, block, builder) : nullptr, work(block)});
  }));
  return phases;
}

absl::StatusOr<std::vector<loop::Phase>> LowerOneJob(const Launch& launch, BlockBuilder& builder) {
  const Job& job = launch.jobs[0];
  HONE_ASSIGN_OR_RETURN(const Tiling tiling,
                        Cut(job, launch.mappings[0], Box(job.Shape()), builder));
  return MakeLaunch(launch, tiling.count, builder, tiling.compute);
}

// What one block of a launch of several jobs does.
class RowWriter {
 public:
  RowWriter(const Launch& launch, const std::set<int>& kept, BlockBuilder& builder)
      : launch_(launch), blocks_(launch), kept_(kept), builder_(builder) {}

  absl::StatusOr<std::vector<loop::Phase>> Write() {
    std::vector<loop::Phase> phases =
        MakeLaunch(launch_, blocks_.count(), builder_, [&](const Expr& block) {
          block_ = block;
          std::vector<loop::StatementPtr> statements;
          for (size_t i = 0; i < launch_.jobs.size();) {
            const Job& job = launch_.jobs[i];
            if (!job.sweep) Keep(i, 0);
            statements.push_back(job.sweep ? Sweep(i)
                                           : Compute(job, launch_.mappings[i],
                                                     blocks_.PartOfJob(i, block),
                                                     i + 1 < launch_.jobs.size()));
            i += job.sweep ? job.sweep->jobs_left : 1;
          }
          return loop::MakeBlock(statements);
        });
    HONE_RETURN_IF_ERROR(status_);
    return phases;
  }

 private:
  void Keep(size_t job, const Expr& first_key) {
    for (const Job::Write& write : launch_.jobs[job].writes) {
      if (!kept_.contains(write.tensor)) continue;
      const Tensor& tensor = builder_.workload().tensors[write.tensor];
      builder_.Keep(write.tensor, blocks_.PartOfTensor(job, write, tensor, block_, first_key));
    }
  }

  loop::StatementPtr Compute(const Job& job, const Mapping& mapping, const Box& box,
                             bool has_readers) {
    const absl::StatusOr<Tiling> tiling = Cut(job, mapping, box, builder_);
    status_.Update(tiling.status());
    if (!status_.ok()) return nullptr;
    const int64_t mark = builder_.Mark();
    // Only a spread leaves no shared memory for its next piece to overwrite.
    const bool is_spread = std::holds_alternative<Spread>(mapping);
    const loop::StatementPtr pieces =
        builder_.LoopWithBarriers(tiling->count, [&](const Expr& piece) {
          return loop::MakeBlock(
              {tiling->compute(piece), is_spread ? nullptr : loop::MakeBarrier()});
        });
    builder_.Release(mark);
    return loop::MakeBlock({pieces, is_spread && has_readers ? loop::MakeBarrier() : nullptr});
  }

  // The chunks that any of the block's rows can see.
  Expr CountChunks(size_t first) const {
    const Job::Sweep& sweep = *launch_.jobs[first].sweep;
    Expr keys = launch_.jobs[first].stage.extents[sweep.key_axis];
    if (sweep.limit.defined()) {
      const Box box = blocks_.PartOfJob(first + 1, block_);
      std::vector<Expr> last;
      for (size_t d = 0; d < box.origin.size(); ++d)
        last.push_back(box.origin[d] + box.extents[d] - 1);
      keys = Min(keys, Max(Substitute(sweep.limit, ExprKind::kAxis, last), 1));
    }
    return CeilDiv(keys, sweep.chunk);
  }

  loop::StatementPtr Sweep(size_t first) {
    const Job::Sweep& sweep = *launch_.jobs[first].sweep;
    const size_t end = first + sweep.jobs_left;
    const auto runs_on = [&](size_t i) {
      return launch_.jobs[i].sweep->key_axis == launch_.jobs[i].stage.rank;
    };
    std::vector<loop::StatementPtr> statements;
    for (size_t i = first; i < end; ++i) {
      if (!runs_on(i)) continue;
      Keep(i, 0);
      statements.push_back(Compute(BeforeSweep(launch_.jobs[i]), Spread(),
                                   blocks_.PartOfJob(i, block_), i + 1 == end));
    }
    const Expr chunks = CountChunks(first);
    statements.push_back(builder_.LoopWithBarriers(chunks, [&](const Expr& chunk) {
      const Expr key = chunk * sweep.chunk;
      const Expr keys =
          PieceOf(launch_.jobs[first].stage.extents[sweep.key_axis], sweep.chunk, chunk);
      std::vector<loop::StatementPtr> steps;
      for (size_t i = first; i < end; ++i) {
        Box box = blocks_.PartOfJob(i, block_);
        if (!runs_on(i)) {
          Keep(i, key);
          box.origin[sweep.key_axis] = key;
          box.extents[sweep.key_axis] = keys;
        }
        steps.push_back(Compute(InChunk(launch_.jobs[i], key, keys, Equal(chunk + 1, chunks)),
                                launch_.mappings[i], box, true));
      }
      return loop::MakeBlock(steps);
    }));
    return loop::MakeBlock(statements);
  }

  const Launch& launch_;
  RowBlocks blocks_;
  const std::set<int>& kept_;
  BlockBuilder& builder_;
  Expr block_;
  absl::Status status_;
};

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
    HONE_ASSIGN_OR_RETURN(const std::vector<loop::Phase> phases,
                          launch.jobs.size() == 1 ? LowerOneJob(launch, builder)
                                                  : RowWriter(launch, kept, builder).Write());
    for (const loop::Phase& phase : phases) {
      if (phase.body != nullptr) lowered.kernel.phases.push_back(phase);
    }
  }
  return lowered;
}

}  // namespace hone::schedule
