// What agents and clients agree on beside agent.proto.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace hone::rpc {

// The version changes when agent.proto, trial.proto or the kernels' calling convention changes
// incompatibly.
inline constexpr const char* kProtocolKey = "hone-protocol";
inline constexpr const char* kProtocolVersion = "2";
inline constexpr const char* kTokenKey = "authorization";
inline constexpr const char* kTokenPrefix = "Bearer ";

inline constexpr int kDefaultAgentPort = 9470;
inline constexpr int kMaxRpcBytes = 16 << 20;
inline constexpr size_t kPieceBytes = 1 << 20;

// Channel arguments for both ends. During a call each pings the other, so that a frozen or
// unplugged peer is told from a slow kernel within seconds.
inline constexpr auto kLiveness = std::to_array<std::pair<const char*, int>>({
    {"grpc.keepalive_time_ms", 1000},
    {"grpc.keepalive_timeout_ms", 5000},
    {"grpc.http2.ping_timeout_ms", 5000},
    {"grpc.http2.max_pings_without_data", 0},
    {"grpc.http2.max_ping_strikes", 0},
});

// Differs between processes. Not a secret.
uint64_t NewInstanceNumber();

// gRPC's own messages on standard error would repeat hone's, less clearly.
void SilenceGrpc();

}  // namespace hone::rpc
