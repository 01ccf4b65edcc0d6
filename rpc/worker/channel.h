// Messages between the tuner and its worker, over a socket pair.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "support/descriptor.h"

namespace hone::rpc {

// The worker finds its end of the socket here.
inline constexpr int kWorkerDescriptor = 3;
// The worker's first message. The number changes when trial.proto changes incompatibly.
inline constexpr std::string_view kWorkerGreeting = "hone trial protocol 3";
inline constexpr uint64_t kMaxMessageBytes = uint64_t{1} << 30U;
inline constexpr size_t kMaxFiles = 2;  // With one message.

// Called about 20 times a second while the peer keeps us waiting. An error ends the wait.
using Patience = absl::FunctionRef<absl::Status()>;

// Each message is its length, in 8 bytes, and then its bytes. Open files may go with it.
// Both functions fail with Aborted once the peer has gone, and with ResourceExhausted for a message
// past the limit.
absl::Status SendMessage(int socket, std::string_view message, Patience patience,
                         std::span<const Descriptor> files = {});
absl::StatusOr<std::string> ReceiveMessage(int socket, Patience patience,
                                           std::vector<Descriptor>* files = nullptr);

}  // namespace hone::rpc
