#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "autotuner/measure/device.h"
#include "support/descriptor.h"

namespace hone {

// This machine as a device. The process starts on demand, and again after a crash or a hang. It
// dies with the thread that started it, so all calls must come from one thread.
class WorkerProcess final : public Device {
 public:
  // `command` is a path and arguments, of a program that calls RunWorker. A call that has to wait
  // gives up once `cancelled` returns true.
  WorkerProcess(std::vector<std::string> command, std::function<bool()> cancelled);
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess() override;

  absl::StatusOr<trial::Response> Call(const trial::Request& request,
                                       double timeout_seconds) override;

 private:
  absl::Status Start();
  // Ends the process, if there is one, and says how it ended.
  std::string Stop();
  bool IsAlive() const;
  // Sends `message`, unless it is empty, and waits for the next one.
  absl::StatusOr<std::string> Exchange(const std::string& message, double timeout_seconds);

  std::vector<std::string> command_;
  std::function<bool()> cancelled_;
  pid_t process_ = 0;
  Descriptor socket_;
  int kernel_requests_ = 0;  // That this process has served.
};

}  // namespace hone
