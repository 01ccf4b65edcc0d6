// A tuning run from start to verdict, over interfaces alone.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotuner/network_judge.h"
#include "autotuner/tuning.h"
#include "autotuner/workload_tuner.h"

namespace hone::autotuner {

struct TuningJob {
  std::string network_key;
  std::vector<TuningTask> tasks;  // The cost model knows each by its position.
  int round_size = 6;             // Candidates that are built at once and then timed.
  int remote_machines = 0;        // As in Device.
};

absl::StatusOr<TuneSummary> TuneNetwork(TuningJob job, const TuningContext& context,
                                        NetworkJudge& judge, const TuneOptions& options);

}  // namespace hone::autotuner
