// The primitives that say how a GPU computes a workload. docs/gpus.md lists their steps.
#pragma once

#include <cstdint>
#include <map>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "compiler/loop/statement.h"
#include "compiler/schedule/gpu/job.h"
#include "compiler/schedule/trace.h"
#include "compiler/tensor/workload.h"

namespace hone::schedule {

// Each thread computes some elements by itself.
struct Spread {
  int64_t vector = 1;  // Along the last axis, which it divides.
  int64_t rows = 1;    // Along the axis before, likewise.
  int64_t unroll = 1;  // The most steps of a reduction that are written out.
};

// Several threads share the reduction for each element.
struct Team {
  int64_t size = 1;
  int64_t vector = 1;        // Of steps.
  bool interleaved = false;  // Neighbouring threads are in different teams.
};

// A block computes a tile of a matrix product, from slices of both operands in shared memory. Its
// workers are threads, or with tensor cores warps, whose elements are then 16 by 8 sums each.
struct BlockTile {
  int64_t across = 1;  // Workers along the columns. The rest are along the rows.
  int64_t rows = 1;    // Of one worker.
  int64_t columns = 1;
  int64_t depth = 8;  // Of a slice.
  int64_t buffers =
      1;  // With 2, the next slice loads while this one is used. More copy asynchronously.
  int64_t padding = 0;  // Words after each line in shared memory, against bank conflicts.
  loop::Multiplier multiplier = loop::Multiplier::kThreads;
};

using Mapping = std::variant<Spread, Team, BlockTile>;

// With several jobs, each block takes `rows` of their shared rows through all of them.
struct Launch {
  int64_t threads = 1;
  int64_t rows = 1;
  std::vector<Job> jobs;
  std::vector<Mapping> mappings;
};

Step MappingStep(int stage, const Mapping& mapping);

// Rewrites come first. Then each `launch` is followed by a mapping for each of its jobs.
class GpuSchedule {
 public:
  explicit GpuSchedule(Workload workload) : workload_(std::move(workload)) {}

  absl::Status Apply(const Step& step);
  // Whether the launches cover all jobs.
  absl::Status Validate() const;

  const Workload& workload() const { return workload_; }
  const std::vector<Step>& steps() const { return steps_; }
  const std::vector<Launch>& launches() const { return launches_; }
  // What is not computed when compiling, in order.
  std::vector<Job> Jobs() const;
  Job JobOf(int stage) const;
  bool CanFuse(int stage) const;
  // Whether it is a short sum of dot products that only one reduction's term reads.
  bool CanNest(int stage) const;

 private:
  absl::Status Dispatch(const Step& step);
  absl::Status Rewrite(const Step& step, int index);
  void Nest(int index);
  absl::Status Map(int64_t stage, const Mapping& mapping);

  Workload workload_;
  std::vector<Step> steps_;
  std::map<int, Job> fused_;  // By the tensor that it writes last. Swept jobs are among them.
  std::map<int, Job::InnerSum> nested_;  // By the outer sum.
  std::vector<Launch> launches_;
  std::vector<Job> unmapped_;  // From the first launch on.
};

}  // namespace hone::schedule
