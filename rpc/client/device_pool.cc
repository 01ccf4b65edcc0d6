#include "rpc/client/device_pool.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/worker/trial.pb.h"
#include "support/files.h"
#include "support/sha256.h"
#include "support/status.h"

namespace hone::rpc {
namespace {

constexpr std::chrono::milliseconds kAskEvery(200);
constexpr std::chrono::seconds kAskRefusedEvery(10);
// Long enough for a supervisor to restart the last agent.
constexpr std::chrono::seconds kLongestOutage(5);
// A request that takes down every agent that it meets must not go round for ever.
constexpr int kMostAttempts = 5;

std::string Describe(const host::MachineDescription& machine) {
  return absl::StrCat(machine.cpu, " with ", machine.threads, " threads");
}

// Requests with the same one find an agent's buffers filled, or its files uploaded.
std::string WarmthOf(const trial::Request& request, std::span<const Upload> files) {
  if (!files.empty()) return files[0].sha256;
  return (request.has_run_kernel() ? request.run_kernel().buffers()
                                   : request.time_kernels().buffers())
      .SerializeAsString();
}

}  // namespace

absl::Status CheckAlike(const host::MachineDescription& first,
                        const host::MachineDescription& other) {
  if (other == first) return absl::OkStatus();
  const bool named_alike = Describe(other) == Describe(first);
  return absl::FailedPreconditionError(
      absl::StrCat("it is unlike the first device, ",
                   named_alike ? "in its cores, instruction sets or caches"
                               : absl::StrCat(Describe(other), " against ", Describe(first))));
}

absl::StatusOr<std::unique_ptr<DevicePool>> DevicePool::Create(std::vector<ListedAgent> agents,
                                                               Notify notify) {
  auto pool = std::make_unique<DevicePool>();
  pool->notify_ = std::move(notify);
  const auto first = std::ranges::find_if(agents, [](const ListedAgent& a) { return a.info.ok(); });
  const bool has_any = first != agents.end();
  if (has_any) pool->first_ = *first->info;
  std::set<std::string> machines;
  for (ListedAgent& agent : agents) {
    const Member& member = pool->members_.emplace_back(
        Member{.client = std::move(agent.client), .info = pool->Admit(std::move(agent.info))});
    if (member.info.ok()) {
      machines.insert(member.info->machine_name);
    } else if (has_any) {
      // It may yet come up.
      if (absl::IsUnavailable(member.info.status())) machines.insert(member.client.url());
      pool->notify_(
          absl::StrCat(member.client.url(), " is left out: ", member.info.status().message()));
    }
  }
  if (!has_any) return pool->NoneLeft("no device can be used");
  pool->remote_machines_ =
      machines.contains(host::BootId()) ? 0 : static_cast<int>(machines.size());
  return pool;
}

absl::StatusOr<AgentInfo> DevicePool::Admit(absl::StatusOr<AgentInfo> info) const {
  HONE_RETURN_IF_ERROR(info.status());
  HONE_RETURN_IF_ERROR(CheckAlike(first_.machine, info->machine));
  if (remote_machines_ > 0 && info->machine_name == host::BootId()) {
    return absl::FailedPreconditionError("it is on this machine, which is busy compiling");
  }
  return info;
}

absl::Status DevicePool::NoneLeft(std::string_view headline) const {
  std::string text = absl::StrCat(headline, ":");
  for (const Member& member : members_) {
    if (member.info.ok()) continue;
    absl::StrAppend(&text, "\n  ", member.client.url(), ": ", member.info.status().message());
  }
  return absl::FailedPreconditionError(text);
}

void DevicePool::AskLostAgents(std::unique_lock<std::mutex>& lock) {
  for (Member& member : members_) {
    if (member.info.ok() || member.busy || Clock::now() < member.last_call + kAskEvery ||
        !member.client.IsConnected()) {
      continue;
    }
    member.busy = true;
    lock.unlock();
    absl::StatusOr<AgentInfo> info = member.client.Describe();
    lock.lock();
    member.busy = false;
    member.info = Admit(std::move(info));
    member.last_call =
        Clock::now() + (member.info.ok() ? std::chrono::seconds(0) : kAskRefusedEvery);
    if (member.info.ok()) notify_(member.client.url() + " has rejoined");
  }
}

DevicePool::Member* DevicePool::FindIdle(const std::string& warm_for) {
  std::set<std::string_view> busy_machines;
  for (const Member& member : members_) {
    if (member.busy && member.info.ok()) busy_machines.insert(member.info->machine_name);
  }
  const auto preference = [&](const Member& member) {
    return std::tuple(member.warm_for != warm_for, member.last_call);
  };
  Member* best = nullptr;
  for (Member& member : members_) {
    if (!member.info.ok() || busy_machines.contains(member.info->machine_name)) continue;
    if (best == nullptr || preference(member) < preference(*best)) best = &member;
  }
  return best;
}

absl::StatusOr<DevicePool::Member*> DevicePool::Acquire(const std::string& warm_for) {
  std::unique_lock lock(mutex_);
  Clock::time_point last_alive = Clock::now();
  while (!IsCancelled()) {
    AskLostAgents(lock);
    if (Member* member = FindIdle(warm_for)) {
      member->busy = true;
      member->warm_for = warm_for;
      return member;
    }
    if (std::ranges::any_of(members_, [](const Member& member) { return member.info.ok(); })) {
      last_alive = Clock::now();
    } else if (Clock::now() > last_alive + kLongestOutage) {
      return NoneLeft("no device is left");
    }
    released_.wait_for(lock, std::chrono::milliseconds(50));
  }
  return absl::CancelledError("tuning has ended");
}

void DevicePool::Release(Member& member, const absl::Status& loss) {
  const std::scoped_lock lock(mutex_);
  member.busy = false;
  member.last_call = Clock::now();
  if (!loss.ok()) {
    member.info = loss;
    member.warm_for.clear();
    notify_(absl::StrCat(member.client.url(), " is lost: ", loss.message()));
  }
  released_.notify_all();
}

absl::StatusOr<trial::Response> DevicePool::Call(const trial::Request& request,
                                                 double timeout_seconds,
                                                 std::span<const Descriptor> files) {
  std::vector<FileContents> contents(files.size());
  std::vector<Upload> uploads;
  for (size_t i = 0; i < files.size(); ++i) {
    HONE_ASSIGN_OR_RETURN(contents[i], ReadFile(files[i].Path()));
    uploads.push_back({contents[i].bytes, Sha256(contents[i].bytes)});
  }
  const std::string bytes = request.SerializeAsString();
  const std::string warm_for = WarmthOf(request, uploads);
  absl::Status loss;
  for (int attempt = 0; attempt < kMostAttempts + std::ssize(members_); ++attempt) {
    HONE_ASSIGN_OR_RETURN(Member* const member, Acquire(warm_for));
    const absl::StatusOr<std::string> answer =
        member->client.Run({member->info->instance, bytes, timeout_seconds, uploads},
                           [this] { return IsCancelled(); });
    trial::Response response;
    absl::Status status = answer.status();
    if (answer.ok()) {
      status =
          response.ParseFromString(*answer)
              ? absl::Status(static_cast<absl::StatusCode>(response.code()), response.message())
              : absl::FailedPreconditionError("the agent's answer is malformed");
    }
    // An agent that cannot start its worker, or that is shutting down, says so in a response.
    const bool is_lost =
        absl::IsCancelled(status)
            ? !IsCancelled()
            : (answer.ok() ? absl::IsFailedPrecondition(status)
                           : members_.size() > 1 || !absl::IsResourceExhausted(status));
    loss = is_lost ? status : absl::OkStatus();
    Release(*member, loss);
    if (is_lost) continue;
    HONE_RETURN_IF_ERROR(status);
    return response;
  }
  return absl::FailedPreconditionError(absl::StrCat("the devices keep failing: ", loss.message()));
}

}  // namespace hone::rpc
