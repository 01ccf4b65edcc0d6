// Lets several workloads' rounds be under way at once, so that several devices have work.
#pragma once

#include <condition_variable>
#include <mutex>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace hone::autotuner {

// Threads that take turns under one lock, and let go of it only to search, build, measure or wait.
// All else in the tuner can therefore be written as if there were one thread.
class Lanes {
 public:
  // As Device::remote_machines. With none, there is one lane. Otherwise there is one for each
  // machine, and another that builds ahead.
  explicit Lanes(int remote_machines);

  // Runs `lane` on each, the first on this thread, and returns the first failure.
  absl::Status Run(absl::FunctionRef<absl::Status()> lane);
  bool failed() const { return !status_.ok(); }

  // The rest are for a lane. `work` must touch nothing that another lane does.
  auto Unlocked(auto work) {
    mutex_.unlock();
    const absl::Cleanup lock_again = [this] { mutex_.lock(); };
    return work();
  }
  // Waits for a machine, and keeps it through `work`, so that its buffers stay those of one
  // workload.
  absl::Status OnMachine(absl::FunctionRef<absl::Status()> work);
  // Returns after another lane has let go of a machine, has called Wake or has ended.
  void Sleep() { changed_.wait(mutex_); }
  void Wake() { changed_.notify_all(); }

 private:
  int count_;
  int free_machines_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  absl::Status status_;
};

}  // namespace hone::autotuner
