#pragma once

#include <string>

#include "absl/status/status.h"
#include "rpc/agent/service.h"

namespace hone::rpc {

// Serves at `listen` until SIGINT or SIGTERM, after printing the address. The settings need a
// way to know clients, and beyond loopback, TLS that the user chose.
absl::Status Serve(const std::string& listen, const AgentSettings& settings, UploadCache uploads);

}  // namespace hone::rpc
