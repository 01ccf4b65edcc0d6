// A place where candidates run: a process on this machine, or an agent on another.
#pragma once

#include "absl/status/statusor.h"

namespace hone {

namespace trial {
class Request;
class Response;
}  // namespace trial

class Device {
 public:
  virtual ~Device() = default;

  // Fails with Aborted if the code that was sent crashes, DeadlineExceeded if it takes more than
  // `timeout_seconds`, and Cancelled if tuning has to end. The device stays usable after each. An
  // error in the response is returned as a status too.
  virtual absl::StatusOr<trial::Response> Call(const trial::Request& request,
                                               double timeout_seconds) = 0;
};

}  // namespace hone
