#include "rpc/agent/turn_queue.h"

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

namespace hone::rpc {
namespace {

constexpr size_t kMostJobs = 64;
constexpr std::chrono::seconds kLongestSilence(30);
// Rarely, since the waiting threads share the processors with a measurement.
constexpr std::chrono::milliseconds kLookEvery(500);

}  // namespace

absl::Status TurnQueue::Take(const Client& client, absl::FunctionRef<absl::Status()> job) {
  std::unique_lock lock(mutex_);
  if (clients_.size() == kMostJobs) {
    return absl::UnavailableError(absl::StrCat("the agent has ", kMostJobs, " jobs already"));
  }
  const auto place = clients_.insert(clients_.end(), &client);
  const absl::Cleanup leave = [&] {
    if (!lock.owns_lock()) lock.lock();
    clients_.erase(place);
    changed_.notify_all();
  };
  while (place != clients_.begin()) {
    changed_.wait_for(lock, kLookEvery);
    if (client.has_gone()) return absl::CancelledError("the client has gone");
    if (awaiting_since_ && Clock::now() - *awaiting_since_ > kLongestSilence) {
      clients_.front()->hang_up();
    }
  }
  lock.unlock();
  return job();
}

bool TurnQueue::AwaitClient(absl::FunctionRef<bool()> transfer) {
  const auto set = [&](std::optional<Clock::time_point> time) {
    const std::scoped_lock lock(mutex_);
    awaiting_since_ = time;
  };
  set(Clock::now());
  const bool transferred = transfer();
  set(std::nullopt);
  return transferred;
}

int TurnQueue::jobs() const {
  const std::scoped_lock lock(mutex_);
  return static_cast<int>(clients_.size());
}

}  // namespace hone::rpc
