// Times the whole network, tuned against untuned.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "autotuner/measure/measurer.h"

namespace hone::autotuner {

struct NetworkComparison {
  PairedTimes times;     // The candidate is the tuned network.
  std::string mismatch;  // How their outputs differ, if they do.
};

class NetworkJudge {
 public:
  virtual ~NetworkJudge() = default;

  // Builds the untuned network. Returns the seconds that Compare will need apart from its timing.
  virtual absl::StatusOr<double> Prepare() = 0;
  // Builds the tuned network the first time. Each call loads both networks anew.
  virtual absl::StatusOr<NetworkComparison> Compare(const Effort& effort) = 0;
};

}  // namespace hone::autotuner
