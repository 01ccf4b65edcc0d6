// Times the whole network: tuned against untuned, or with some other schedules against tuned.
#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "autotuner/measure/measurer.h"
#include "compiler/schedule/trace.h"

namespace hone::autotuner {

struct NetworkComparison {
  PairedTimes times;     // The candidate is the tuned network.
  std::string mismatch;  // How their outputs differ, if they do.
  // From TrySubstitutes: for each workload that ran, the times of all its calls.
  std::map<size_t, PairedTimes> workloads = {};
};

// Schedules to use in place of the best ones, by the number of their workload.
using Substitutes = std::map<size_t, schedule::Trace>;

class NetworkJudge {
 public:
  virtual ~NetworkJudge() = default;

  // Builds the untuned network. Returns the seconds that Compare will need apart from its timing.
  virtual absl::StatusOr<double> Prepare() = 0;
  // Builds the tuned network the first time. Each call loads both networks anew.
  virtual absl::StatusOr<NetworkComparison> Compare(const Effort& effort) = 0;

  // The candidate is the tuned network with the substitutes, and the incumbent that without them.
  virtual absl::StatusOr<NetworkComparison> TrySubstitutes(const Substitutes& substitutes,
                                                           const Effort& effort) = 0;
  // The last substitutes have become the best schedules.
  virtual void KeepSubstitutes() = 0;
};

}  // namespace hone::autotuner
