// Agents of one kind, as one device.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "rpc/client/device_list.h"
#include "rpc/worker/device.h"

namespace hone::rpc {

// Fails, saying how, unless timings on the two may be ranked together.
absl::Status CheckAlike(const host::MachineDescription& first,
                        const host::MachineDescription& other);

// A call goes to an idle agent. If that is lost, the call is repeated on another, so that a failure
// of a device is never a candidate's. Lost agents rejoin when they answer again. With none left, a
// call fails with FailedPrecondition. Thread-safe.
class DevicePool final : public Device {
 public:
  using Notify = std::function<void(std::string_view)>;

  // The first agent that answered sets the kind, and unlike ones are left out. `notify` hears of
  // each agent that is left out, is lost or rejoins.
  static absl::StatusOr<std::unique_ptr<DevicePool>> Create(std::vector<ListedAgent> agents,
                                                            Notify notify);

  const AgentInfo& first() const { return first_; }

  absl::StatusOr<trial::Response> Call(const trial::Request& request, double timeout_seconds,
                                       std::span<const Descriptor> files) override;
  int remote_machines() const override { return remote_machines_; }

 private:
  using Clock = std::chrono::steady_clock;

  struct Member {
    AgentClient client;
    absl::StatusOr<AgentInfo> info;  // Or why it is not in use.
    bool busy = false;
    std::string warm_for;  // The buffers or the files of its last job.
    Clock::time_point last_call;
  };

  absl::StatusOr<AgentInfo> Admit(absl::StatusOr<AgentInfo> info) const;
  void AskLostAgents(std::unique_lock<std::mutex>& lock);
  Member* FindIdle(const std::string& warm_for);
  absl::StatusOr<Member*> Acquire(const std::string& warm_for);
  void Release(Member& member, const absl::Status& loss);
  absl::Status NoneLeft(std::string_view headline) const;

  AgentInfo first_;
  Notify notify_;
  int remote_machines_ = 0;
  std::mutex mutex_;
  std::condition_variable released_;
  std::vector<Member> members_;
};

}  // namespace hone::rpc
