// The primitives that say how a workload is computed. None changes what it computes.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "compiler/loop/statement.h"
#include "compiler/schedule/trace.h"
#include "compiler/tensor/dot_product.h"
#include "compiler/tensor/workload.h"

namespace hone::schedule {

// What a loop does when its step does not divide its range.
enum class Tail : uint8_t {
  kClamp,  // The last piece is shorter, so the loops inside have variable counts.
  kPeel,   // The last piece gets code of its own, so every piece has a constant size.
};

// A loop cuts the range of its axis into pieces of `step`, and the next loop on that axis cuts each
// piece further. The last one has step 1.
struct Loop {
  int id = 0;  // The first loops are numbered like their axes.
  int axis = 0;
  int64_t step = 1;
  loop::LoopKind kind = loop::LoopKind::kSerial;
  Tail tail = Tail::kPeel;
};

struct StageSchedule {
  struct Place {
    int host;
    int loop;
  };

  std::vector<Loop> loops;     // Outermost first.
  std::optional<Place> place;  // Without one, the stage is a phase of its own.
  std::vector<int> prefetched;

  // Where a loop stands in `loops`, or -1.
  int Position(int64_t loop) const;
  // From this position on, all loops are unrolled or vectorized.
  int TileStart() const;
};

// A stage is named by its first result, since that number survives every primitive.
//
// A primitive that does not apply leaves an error in status(), and later ones do nothing.
//
// A *register tile* needs no primitive of its own: a reduction keeps its accumulators in registers
// across the innermost loops that are unrolled, vectorized or reduced over, and so does a stage
// that is computed just outside its consumer's unrolled and vectorized loops.
class Schedule {
 public:
  explicit Schedule(Workload workload);

  // Rewrites of the workload. They reset the loops of the stages that they change.

  void Inline(int stage);
  // Gives one factor of a reduction's term a tensor of its own, laid out in the order in which the
  // reduction visits it when `axis` is cut into panels of `width`. Returns the new stage.
  int Pack(int stage, int factor, int axis, int64_t width);
  // The same for each tensor in the factor, which stays in the term. Returns the largest new stage.
  int PackReads(int stage, int factor, int axis, int64_t width);
  // Sums with a dot-product instruction. See dot.h.
  void Dot(int stage, DotForm form, bool packs_window = false);
  // Computes a convolution by Winograd's algorithm. See WinogradSizes and LineTileSizes.
  void Winograd(int stage, int size);
  void WinogradLine(int stage, int size);
  // Computes a matrix product by Strassen's algorithm, which halves it `levels` times.
  void Strassen(int stage, int levels, bool in_pairs);
  // Sums two of each three steps with one multiplication. See pairs.h.
  void Pair(int stage);
  // Reduces in parts, which a new stage holds, and then combines them.
  void SplitSum(int stage, int parts);

  // Loops.

  // Adds a loop just outside `loop`, which then runs `factor` times at most. Returns the new one.
  int Split(int stage, int loop, int64_t factor, Tail tail);
  // Takes all of the stage's loops, outermost first.
  void Reorder(int stage, std::span<const int> loops);
  void Parallelize(int stage, int loop);
  void Unroll(int stage, int loop);
  void Vectorize(int stage, int loop);
  // In each iteration of the host's loop, computes what is needed of `stage` there, halo included.
  void ComputeAt(int stage, int host, int loop);
  // While the stage works through one panel of `tensor`, fetches the next.
  void Prefetch(int stage, int tensor);

  // Applies a recorded primitive.
  void Replay(const Step& step);

  const absl::Status& status() const { return status_; }
  // Checks what only the finished schedule can get wrong, such as the order of loops.
  absl::Status Validate() const;

  const Workload& workload() const { return workload_; }
  const std::vector<Step>& steps() const { return steps_; }
  const Stage& stage(int stage) const { return workload_.stages[workload_.Producer(stage)]; }
  const StageSchedule& of(int stage) const { return schedules_[stage]; }
  // The names of the stages that read this one.
  std::vector<int> Consumers(int stage) const;
  // Whether `stage` is computed within the host's loop at `position`, however deeply.
  bool IsInside(int stage, int host, int position) const;

 private:
  // Records the step. False if it cannot apply, because of an earlier error or its first argument.
  bool Begin(const char* primitive, std::vector<int64_t> arguments);
  bool Require(bool condition, const char* problem);
  bool IsStage(int64_t stage) const;
  bool BeginPacking(const char* primitive, int stage, int factor, int axis, int64_t width);
  // Applies a rewrite that takes one number, if `allows` says that the stage does.
  void Rewrite(const char* primitive, int stage, int number,
               absl::FunctionRef<bool(int index)> allows, const char* problem,
               absl::FunctionRef<void(Workload&, int index, int number)> apply);
  void SetKind(const char* primitive, int stage, int loop, loop::LoopKind kind);
  // Gives plain loops to each stage that has none, or whose axes have changed.
  void ResetChangedStages(const Workload& before);
  absl::Status ValidateLoops(int stage) const;

  Workload workload_;
  std::vector<StageSchedule> schedules_;  // By tensor.
  std::vector<Step> steps_;
  absl::Status status_;
};

}  // namespace hone::schedule
