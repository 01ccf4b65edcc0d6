// Runs clients' requests in a child process.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <future>
#include <mutex>
#include <span>
#include <thread>

#include "rpc/worker/trial.pb.h"
#include "rpc/worker/worker_process.h"

namespace hone::rpc {

// The child dies with the thread that started it, and gRPC's threads come and go, so this has a
// thread of its own. For one caller at a time.
class JobRunner {
 public:
  explicit JobRunner(int64_t memory_bytes);

  // Any failure is in the response.
  trial::Response Run(uint64_t client, const trial::Request& request, double timeout_seconds,
                      std::span<const Descriptor> files, std::function<bool()> cancelled);

 private:
  void Serve(const std::stop_token& stop);

  WorkerProcess worker_;
  uint64_t client_ = 0;  // Whose code the child has run.
  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::packaged_task<absl::StatusOr<trial::Response>()> task_;
  std::jthread thread_;
};

}  // namespace hone::rpc
