#include "rpc/agent/job_runner.h"

#include <chrono>
#include <utility>

namespace hone::rpc {
namespace {

// An idle child gives the device its memory back after this long.
constexpr std::chrono::seconds kLongestRest(30);

}  // namespace

JobRunner::JobRunner(int64_t memory_bytes)
    : worker_(OwnWorkerCommand(), memory_bytes),
      thread_([this](const std::stop_token& stop) { Serve(stop); }) {}

void JobRunner::Serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    if (posted_.wait_for(lock, stop, kLongestRest, [this] { return task_.valid(); })) {
      std::exchange(task_, {})();
    } else {
      worker_.Stop();
    }
  }
}

trial::Response JobRunner::Run(uint64_t client, const trial::Request& request,
                               double timeout_seconds, std::span<const Descriptor> files,
                               std::function<bool()> cancelled) {
  std::unique_lock lock(mutex_);
  task_ = decltype(task_)([&] {
    // What one client's kernel has damaged must not be blamed on another's.
    if (std::exchange(client_, client) != client) worker_.Stop();
    worker_.CancelWhen(std::move(cancelled));
    return worker_.Call(request, timeout_seconds, files);
  });
  std::future<absl::StatusOr<trial::Response>> future = task_.get_future();
  lock.unlock();
  posted_.notify_one();
  absl::StatusOr<trial::Response> result = future.get();
  if (result.ok()) return *std::move(result);
  trial::Response failure;
  failure.set_code(result.status().raw_code());
  failure.set_message(result.status().message());
  return failure;
}

}  // namespace hone::rpc
