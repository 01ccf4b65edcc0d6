// The client's end of agent.proto.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "host/this_machine.h"
#include "rpc/address.h"
#include "rpc/credentials.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace hone::rpc {

struct AgentInfo {
  host::MachineDescription machine;
  std::string processor;
  std::string machine_name;  // Agents with the same one share their processors.
  uint64_t instance = 0;
  int jobs = 0;  // Running or waiting.
};

struct Upload {
  std::string_view bytes;
  std::string sha256;
};

struct AgentJob {
  uint64_t instance = 0;
  std::string_view request;  // A serialised trial::Request.
  double timeout_seconds = 0;
  std::span<const Upload> files;
};

// A failure's code says what is wrong: Unavailable if the agent cannot be reached, Unauthenticated
// if either side does not trust the other, and Unimplemented if it speaks another protocol.
class AgentClient {
 public:
  // Connects on first use.
  AgentClient(const Address& address, const Credentials& credentials);

  // As "grpc://HOST:PORT".
  const std::string& url() const { return url_; }

  // Does not wait, but starts to connect.
  bool IsConnected() const;

  absl::StatusOr<AgentInfo> Describe() const;

  // Gives a serialised trial::Response. Waits as long as the agent lives, or until `cancelled`.
  absl::StatusOr<std::string> Run(const AgentJob& job, absl::FunctionRef<bool()> cancelled) const;

 private:
  std::string url_;
  bool has_tls_;
  std::string token_;
  uint64_t number_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace hone::rpc
