// Where an agent listens.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace hone::rpc {

struct Address {
  std::string host;  // Numeric, and in brackets for IPv6.
  int port = 0;
  bool is_loopback = false;
  std::string name;  // That it was looked up by.

  bool is_ipv6() const { return host.starts_with('['); }

  std::string ToString() const;
  friend bool operator==(const Address& a, const Address& b) {
    return a.host == b.host && a.port == b.port;
  }
};

// Every address of HOST, HOST:PORT or [IPV6]:PORT.
absl::StatusOr<std::vector<Address>> ResolveAddress(std::string_view text);

}  // namespace hone::rpc
