#include "rpc/address.h"

#include <netdb.h>

#include <algorithm>
#include <array>
#include <memory>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "rpc/protocol.h"
#include "support/status.h"

namespace hone::rpc {

std::string Address::ToString() const { return absl::StrCat(host, ":", port); }

absl::StatusOr<std::vector<Address>> ResolveAddress(std::string_view text) {
  std::string_view name = text;
  int port = kDefaultAgentPort;
  if (const size_t colon = text.rfind(':');
      colon != std::string_view::npos && !text.ends_with(']')) {
    name = text.substr(0, colon);
    if (!absl::SimpleAtoi(text.substr(colon + 1), &port) || port < 0 || port > 65535) name = "";
  }
  const bool bracketed = absl::ConsumePrefix(&name, "[") && absl::ConsumeSuffix(&name, "]");
  if (name.empty() || name.find_first_of(bracketed ? " /@" : " /@:") != std::string_view::npos) {
    return InvalidError("it is not HOST, HOST:PORT or [IPV6]:PORT");
  }
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(std::string(name).c_str(), nullptr, &hints, &first);
      error != 0) {
    return absl::NotFoundError(absl::StrCat("cannot look up '", name, "': ", gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  std::vector<Address> addresses;
  for (const addrinfo* info = first; info != nullptr; info = info->ai_next) {
    std::array<char, NI_MAXHOST> digits = {};
    getnameinfo(info->ai_addr, info->ai_addrlen, digits.data(), digits.size(), nullptr, 0,
                NI_NUMERICHOST);
    const std::string host = digits.data();
    const Address address{info->ai_family == AF_INET6 ? "[" + host + "]" : host, port,
                          host.starts_with("127.") || host == "::1", std::string(text)};
    if (std::ranges::count(addresses, address) == 0) addresses.push_back(address);
  }
  return addresses;
}

}  // namespace hone::rpc
