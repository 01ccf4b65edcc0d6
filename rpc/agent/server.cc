#include "rpc/agent/server.h"

#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "rpc/address.h"
#include "rpc/protocol.h"
#include "support/status.h"

namespace hone::rpc {
namespace {

constexpr int kMostThreads = 128;  // Each call takes one.
// gRPC reads a request before the agent has seen who sent it.
constexpr size_t kMostBufferedBytes = size_t{256} << 20U;
constexpr int kMostCallsOfAConnection = 8;

std::shared_ptr<grpc::ServerCredentials> ToGrpc(const AgentSettings& settings) {
  const Credentials& credentials = settings.credentials;
  if (credentials.certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(settings.AcceptsCertificates()
                                                ? GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY
                                                : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE);
  options.pem_root_certs = credentials.authority;
  options.pem_key_cert_pairs = {{credentials.key, credentials.certificate}};
  return grpc::SslServerCredentials(options);
}

absl::StatusOr<Address> ChooseAddress(const std::string& listen, const AgentSettings& settings) {
  absl::StatusOr<std::vector<Address>> addresses = ResolveAddress(listen);
  HONE_RETURN_IF_ERROR(At("--listen " + listen, addresses.status()));
  const bool has_tls = !settings.credentials.certificate.empty();
  if (!has_tls && !settings.credentials.authority.empty()) {
    return InvalidError("ca.pem needs cert.pem and key.pem beside it");
  }
  if (!settings.Authenticates()) {
    return InvalidError("the agent runs the code that it is sent, so its credentials need a token ",
                        "or a ca.pem by which to know its clients");
  }
  // Every machine has IPv4's loopback, but not IPv6's.
  Address address = std::ranges::min(*addresses, {}, &Address::is_ipv6);
  if (address.is_loopback || (has_tls && !settings.has_own_credentials)) return address;
  return InvalidError("--listen ", listen, ": the agent runs the code that it is sent, so beyond ",
                      "loopback it needs TLS, and a token or client certificates; make them with ",
                      "--new-credentials FOLDER, and give --credentials FOLDER/agent");
}

}  // namespace

absl::Status Serve(const std::string& listen, const AgentSettings& settings, UploadCache uploads) {
  HONE_ASSIGN_OR_RETURN(Address address, ChooseAddress(listen, settings));
  // Before any thread starts, so that all inherit it.
  sigset_t ends;
  sigemptyset(&ends);
  sigaddset(&ends, SIGINT);
  sigaddset(&ends, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &ends, nullptr);

  SilenceGrpc();
  grpc::EnableDefaultHealthCheckService(true);
  AgentService service(settings, std::move(uploads));
  grpc::ServerBuilder builder;
  builder.RegisterService(&service);
  builder.SetMaxReceiveMessageSize(kMaxRpcBytes);
  builder.SetResourceQuota(
      grpc::ResourceQuota().SetMaxThreads(kMostThreads).Resize(kMostBufferedBytes));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMostCallsOfAConnection);
  for (const auto& [name, value] : kLiveness) builder.AddChannelArgument(name, value);
  // Otherwise a second agent could take the same port, and measure at the same time.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  int port = 0;
  builder.AddListeningPort(address.ToString(), ToGrpc(settings), &port);
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr || port == 0) {
    return absl::UnavailableError(absl::StrCat("cannot listen on ", address.ToString(),
                                               ": the port is in use, the address is not this ",
                                               "machine's, or cert.pem and key.pem do not match"));
  }
  address.port = port;
  absl::PrintF(
      "Serving %s with %d threads at grpc://%s%s\n", settings.machine.cpu, settings.machine.threads,
      address.ToString(),
      settings.credentials.certificate.empty() || settings.has_own_credentials ? "" : " over TLS");
  std::fflush(stdout);
  if (settings.has_own_credentials) {
    absl::FPrintF(stderr,
                  "Only you can connect, over TLS. From another account or machine, give "
                  "--credentials a copy of %s/client\n",
                  OwnCredentialsFolder());
  }

  int signal = 0;
  sigwait(&ends, &signal);
  server->Shutdown(std::chrono::system_clock::now());
  return absl::OkStatus();
}

}  // namespace hone::rpc
