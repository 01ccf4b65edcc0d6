// From the values of --device to agents.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "rpc/client/agent_client.h"

namespace hone::rpc {

struct ListedAgent {
  AgentClient client;
  absl::StatusOr<AgentInfo> info;
};

// A device is grpc://HOST[:PORT], which stands for all of the host's addresses, or a file with one
// on each line. All are asked to describe themselves, at once. An agent is listed once, however
// many of the addresses are its.
absl::StatusOr<std::vector<ListedAgent>> ListAgents(std::span<const std::string> devices,
                                                    const std::string& credentials_folder);

}  // namespace hone::rpc
