// Lets one job have the device at a time, in order of arrival.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace hone::rpc {

// A client sends an agent one job at a time, so clients take turns. Thread-safe.
class TurnQueue {
 public:
  struct Client {
    std::function<bool()> has_gone;
    std::function<void()> hang_up;
  };

  // Waits for the client's turn, and then runs `job`.
  absl::Status Take(const Client& client, absl::FunctionRef<absl::Status()> job);

  // For a job that waits on its client. If that lasts while others wait, the client is hung up on.
  bool AwaitClient(absl::FunctionRef<bool()> transfer);

  int jobs() const;

 private:
  using Clock = std::chrono::steady_clock;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::list<const Client*> clients_;  // The first has the device.
  std::optional<Clock::time_point> awaiting_since_;
};

}  // namespace hone::rpc
