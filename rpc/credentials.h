// The files by which agents and clients know one another. docs/devices.md says what each is for.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace hone::rpc {

// Every agent's certificate has this name, whatever its address: the authority is what is trusted.
inline constexpr const char* kAgentCertificateName = "hone-agent";

// Each is empty if its file is missing.
struct Credentials {
  std::string authority;    // ca.pem, which signed the other side's certificate.
  std::string certificate;  // cert.pem
  std::string key;          // key.pem
  std::string token;        // token
};

// gRPC's threads may outlive main, and OpenSSL's exit handler would free what they free too. This
// turns the handler off, but only before any other use of OpenSSL, so call it first in main.
void SkipOpenSslCleanup();

absl::StatusOr<Credentials> ReadCredentials(const std::string& folder);

// The user's own are in hone/credentials under $XDG_CONFIG_HOME or ~/.config. An agent that is
// given none creates them, and a client that is given none uses them if they are there.
absl::StatusOr<Credentials> OwnAgentCredentials();
absl::StatusOr<Credentials> OwnClientCredentials();
// Empty if there is no home folder.
std::string OwnCredentialsFolder();

// Creates `folder`, with the folders `agent` and `client` in it. The authority's key is not kept.
absl::Status CreateCredentials(const std::string& folder);

}  // namespace hone::rpc
