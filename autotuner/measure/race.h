// Decides whether a candidate is faster than the incumbent, on a machine whose speed drifts.
#pragma once

#include "absl/status/statusor.h"
#include "autotuner/measure/measurer.h"

namespace hone::autotuner {

struct RaceResult {
  PairedTimes times;  // All that were taken.
  double ratio = 1;   // The candidate's time over the incumbent's.
  bool won = false;
};

// Heats of growing length drop the candidate as soon as it is clearly no better. One that survives
// them must win a final, which is judged on its own timings alone. The candidate's times count
// `handicap` times as long in all but the result's `times`.
absl::StatusOr<RaceResult> Race(Measurer& measurer, const Program& candidate,
                                const Program& incumbent, double handicap = 1);

}  // namespace hone::autotuner
