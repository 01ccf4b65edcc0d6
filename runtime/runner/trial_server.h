// The measuring end of a tuner, whatever carries the messages.
#pragma once

#include <array>
#include <optional>

#include "absl/status/status.h"
#include "runtime/runner/kernel_bench.h"
#include "runtime/runner/thread_pool.h"
#include "runtime/runner/trial.pb.h"
#include "support/descriptor.h"

namespace hone {

// Runs the code that it is sent in this process, which that code may crash or hang. Between
// requests its threads sleep.
class TrialServer {
 public:
  trial::Response Handle(const trial::Request& request);

 private:
  absl::Status Dispatch(const trial::Request& request, trial::Response& response);
  absl::Status AppendModels(const trial::AppendModels& request);
  absl::Status TimeModels(const trial::TimeModels& request, trial::Response& response);

  std::optional<ThreadPool> pool_;
  std::optional<KernelBench> bench_;
  std::array<Descriptor, 2> model_files_;  // The candidate's and the incumbent's.
};

}  // namespace hone
