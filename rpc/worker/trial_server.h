// The measuring end of a tuner, whatever carries the messages.
#pragma once

#include <optional>
#include <span>

#include "absl/status/status.h"
#include "host/thread_pool.h"
#include "rpc/worker/kernel_bench.h"
#include "rpc/worker/trial.pb.h"
#include "support/descriptor.h"

namespace hone::rpc {

// Runs the code that it is sent in this process, which that code may crash or hang. Between
// requests its threads sleep.
class TrialServer {
 public:
  trial::Response Handle(const trial::Request& request, std::span<const Descriptor> files);

 private:
  absl::Status Dispatch(const trial::Request& request, std::span<const Descriptor> files,
                        trial::Response& response);

  std::optional<host::ThreadPool> pool_;
  std::optional<KernelBench> bench_;
};

}  // namespace hone::rpc
