#include "rpc/client/device_list.h"

#include <algorithm>
#include <cstdint>
#include <set>
#include <string_view>
#include <thread>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "support/files.h"
#include "support/status.h"
#include "support/text_lines.h"

namespace hone::rpc {
namespace {

constexpr std::string_view kScheme = "grpc://";
constexpr size_t kMostDevices = 256;

absl::Status AddUrl(std::string_view url, std::vector<Address>& addresses) {
  if (!absl::StartsWithIgnoreCase(url, kScheme)) {
    return InvalidError("'", url.substr(0, 80), "' is not grpc://HOST:PORT");
  }
  const absl::StatusOr<std::vector<Address>> found =
      ResolveAddress(absl::StripSuffix(url.substr(kScheme.size()), "/"));
  HONE_RETURN_IF_ERROR(At(url, found.status()));
  for (const Address& address : *found) {
    if (std::ranges::count(addresses, address) == 0) addresses.push_back(address);
  }
  if (addresses.size() > kMostDevices)
    return InvalidError("there are over ", kMostDevices, " devices");
  return absl::OkStatus();
}

absl::Status AddDevice(const std::string& device, std::vector<Address>& addresses) {
  if (absl::StrContains(device, "://")) return AddUrl(device, addresses);
  const absl::StatusOr<FileContents> file = ReadFile(device);
  if (absl::IsNotFound(file.status())) {
    return InvalidError("--device ", device, " is neither grpc://HOST:PORT nor a file of them");
  }
  HONE_RETURN_IF_ERROR(file.status());
  bool has_any = false;
  HONE_RETURN_IF_ERROR(ForEachLine(device, file->bytes, [&](std::string_view line) {
    line = absl::StripAsciiWhitespace(line.substr(0, line.find('#')));
    has_any |= !line.empty();
    return line.empty() ? absl::OkStatus() : AddUrl(line, addresses);
  }));
  return has_any ? absl::OkStatus() : InvalidError(device, ": the file names no device");
}

}  // namespace

absl::StatusOr<std::vector<ListedAgent>> ListAgents(std::span<const std::string> devices,
                                                    const std::string& credentials_folder) {
  HONE_ASSIGN_OR_RETURN(const Credentials credentials, credentials_folder.empty()
                                                           ? OwnClientCredentials()
                                                           : ReadCredentials(credentials_folder));
  std::vector<Address> addresses;
  for (const std::string& device : devices) HONE_RETURN_IF_ERROR(AddDevice(device, addresses));
  std::vector<ListedAgent> agents;
  for (const Address& address : addresses)
    agents.push_back({AgentClient(address, credentials), absl::UnknownError("not asked yet")});
  {
    std::vector<std::jthread> askers;
    for (ListedAgent& agent : agents) {
      askers.emplace_back([&agent] { agent.info = agent.client.Describe(); });
    }
  }
  // A host mostly has an address of each family, and its agent listens on one.
  std::set<std::pair<std::string, bool>> reached;
  for (size_t i = 0; i < agents.size(); ++i) {
    if (!absl::IsUnavailable(agents[i].info.status()))
      reached.emplace(addresses[i].name, addresses[i].is_ipv6());
  }
  std::set<uint64_t> instances;
  std::vector<ListedAgent> distinct;
  for (size_t i = 0; i < agents.size(); ++i) {
    const absl::StatusOr<AgentInfo>& info = agents[i].info;
    const bool is_repeat = info.ok()
                               ? !instances.insert(info->instance).second
                               : absl::IsUnavailable(info.status()) &&
                                     reached.contains({addresses[i].name, !addresses[i].is_ipv6()});
    if (!is_repeat) distinct.push_back(std::move(agents[i]));
  }
  return distinct;
}

}  // namespace hone::rpc
