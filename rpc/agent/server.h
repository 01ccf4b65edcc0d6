#pragma once

#include <string>

#include "absl/status/status.h"
#include "rpc/agent/service.h"

namespace hone {

// Serves at `listen` until SIGINT or SIGTERM, after printing the address. Refuses any but a
// loopback address unless the settings have TLS and a way to know clients.
absl::Status Serve(const std::string& listen, const AgentSettings& settings, UploadCache uploads);

}  // namespace hone
