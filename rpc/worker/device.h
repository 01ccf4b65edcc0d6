// A place where candidates and models run: a process on this machine, or agents on others.
#pragma once

#include <functional>
#include <span>
#include <utility>

#include "absl/status/statusor.h"
#include "support/descriptor.h"

namespace hone::trial {
class Request;
class Response;
}  // namespace hone::trial

namespace hone::rpc {

class Device {
 public:
  virtual ~Device() = default;

  // Fails with Aborted if the code that was sent crashes, DeadlineExceeded if it takes more than
  // `timeout_seconds`, and Cancelled if tuning has to end. The device stays usable after each. An
  // error in the response is returned as a status too. trial.proto says what `files` hold.
  virtual absl::StatusOr<trial::Response> Call(const trial::Request& request,
                                               double timeout_seconds,
                                               std::span<const Descriptor> files) = 0;

  // How many threads may call at once with no wait. 0 if it times on this machine's processors, so
  // that one thread alone may call, and nothing else may run meanwhile.
  virtual int remote_machines() const { return 0; }

  // A call that has to wait gives up once `cancelled` returns true. Not while any call runs.
  void CancelWhen(std::function<bool()> cancelled) { cancelled_ = std::move(cancelled); }

 protected:
  bool IsCancelled() const { return cancelled_ && cancelled_(); }

 private:
  std::function<bool()> cancelled_;
};

}  // namespace hone::rpc
