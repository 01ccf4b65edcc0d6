#include "rpc/protocol.h"

#include <cstdlib>
#include <random>

#include "absl/log/globals.h"

namespace hone::rpc {

uint64_t NewInstanceNumber() {
  std::random_device entropy;
  return std::uniform_int_distribution<uint64_t>(1)(entropy);
}

void SilenceGrpc() {
  if (std::getenv("GRPC_VERBOSITY") == nullptr) {
    absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  }
}

}  // namespace hone::rpc
