#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "rpc/worker/device.h"
#include "rpc/worker/trial.pb.h"
#include "support/descriptor.h"

namespace hone::rpc {

// This machine as a device. The process starts on demand, and again after a crash or a hang. It
// dies with the thread that started it, so all calls must come from one thread.
class WorkerProcess final : public Device {
 public:
  // `command` is a path and arguments, of a program that calls RunWorker. The process may allocate
  // `memory_bytes`, if that is not 0.
  explicit WorkerProcess(std::vector<std::string> command, int64_t memory_bytes = 0);
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess() override;

  absl::StatusOr<trial::Response> Call(const trial::Request& request, double timeout_seconds,
                                       std::span<const Descriptor> files) override;

  // Ends the process, if there is one, and says how it ended.
  std::string Stop();

 private:
  absl::Status OpenGpu(const trial::GpuCode& gpu);
  absl::StatusOr<trial::Response> Ask(const trial::Request& request, double timeout_seconds,
                                      std::span<const Descriptor> files);
  absl::Status Start();
  bool IsAlive() const;
  // Sends `message`, if there is one, and waits for the next one.
  absl::StatusOr<std::string> Exchange(std::optional<std::string_view> message,
                                       double timeout_seconds,
                                       std::span<const Descriptor> files = {});

  std::vector<std::string> command_;
  int64_t memory_bytes_;
  pid_t process_ = 0;
  Descriptor socket_;
  int requests_ = 0;      // That this process has served.
  std::string open_gpu_;  // That this process has opened.
};

// This program, with kWorkerArgument. The path stays valid even if its file is replaced meanwhile.
std::vector<std::string> OwnWorkerCommand();

}  // namespace hone::rpc
