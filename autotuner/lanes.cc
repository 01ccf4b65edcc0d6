#include "autotuner/lanes.h"

#include <algorithm>
#include <thread>
#include <vector>

namespace hone::autotuner {

Lanes::Lanes(int remote_machines)
    : count_(remote_machines + 1), free_machines_(std::max(remote_machines, 1)) {}

absl::Status Lanes::Run(absl::FunctionRef<absl::Status()> lane) {
  const auto run = [&] {
    const std::scoped_lock lock(mutex_);
    status_.Update(lane());
    Wake();
  };
  {
    std::vector<std::jthread> others;
    while (std::ssize(others) + 1 < count_) others.emplace_back(run);
    run();
  }
  return status_;
}

absl::Status Lanes::OnMachine(absl::FunctionRef<absl::Status()> work) {
  while (free_machines_ == 0) Sleep();
  --free_machines_;
  absl::Status status = work();
  ++free_machines_;
  Wake();
  return status;
}

}  // namespace hone::autotuner
