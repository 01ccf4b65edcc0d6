#include "rpc/client/agent_client.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "rpc/agent.grpc.pb.h"
#include "rpc/protocol.h"
#include "rpc/worker/channel.h"
#include "support/status.h"

namespace hone::rpc {
namespace {

using Clock = std::chrono::system_clock;

constexpr std::chrono::seconds kDescribeTime(5);
constexpr int kReconnectMilliseconds = 500;

void AddMetadata(const std::string& token, grpc::ClientContext& context) {
  context.AddMetadata(kProtocolKey, kProtocolVersion);
  if (!token.empty()) context.AddMetadata(kTokenKey, kTokenPrefix + token);
}

// gRPC reports every failure to connect as Unavailable, with the cause in its own words.
absl::Status Explain(const grpc::Status& status, bool has_tls) {
  const std::string& text = status.error_message();
  const auto says = [&](std::string_view words) {
    return absl::StrContainsIgnoreCase(text, words);
  };
  if (status.error_code() == grpc::DEADLINE_EXCEEDED || says("ping timeout") || says("keepalive")) {
    return absl::UnavailableError("it does not answer");
  }
  if (status.error_code() == grpc::UNIMPLEMENTED && text.empty()) {
    return absl::UnimplementedError("the server there is no hone agent");
  }
  if (status.error_code() != grpc::UNAVAILABLE) {
    return {static_cast<absl::StatusCode>(status.error_code()), text};
  }
  if (says("Connection refused")) {
    return absl::UnavailableError("nothing listens there; start 'hone serve' or hone-agent");
  }
  if (has_tls && says("handshake failed") && (says("wrong version") || !says("SSL_ERROR_SSL"))) {
    return absl::UnauthenticatedError("TLS failed; start the agent with --credentials too");
  }
  // OpenSSL names the step of the verification that failed, and there are many.
  if (has_tls && (says("handshake failed") || says("Peer name")) && !says("alert")) {
    return absl::UnauthenticatedError(
        "the agent's certificate is not trusted; give the --credentials that were made with its "
        "own");
  }
  // With TLS 1.3 an agent rejects a certificate after the handshake, so the words vary.
  constexpr auto kHangUps =
      std::to_array<std::string_view>({"Socket closed", "reset by peer", "Broken pipe", "alert",
                                       "Secure read failed", "Unwrap failed", "Endpoint closing"});
  if (says("failed to connect") && std::ranges::any_of(kHangUps, says)) {
    return absl::UnauthenticatedError(
        has_tls ? "it closed the connection; it may not trust this client's certificate"
                : "it closed the connection; if it uses TLS, give --credentials");
  }
  return absl::UnavailableError(says("failed to connect") ? text : "the connection broke: " + text);
}

// A call of Run whose every wait can be cancelled.
class JobStream {
 public:
  JobStream(const std::shared_ptr<grpc::Channel>& channel, const std::string& token,
            absl::FunctionRef<bool()> cancelled)
      : cancelled_(cancelled) {
    AddMetadata(token, context_);
    stream_ = rpc::Agent::Stub(channel).AsyncRun(&context_, &events_, this);
    open_ = Await();
  }

  bool Write(const rpc::ClientMessage& message) {
    if (open_) stream_->Write(message, this);
    return open_ = open_ && Await();
  }

  bool Read(rpc::AgentMessage& message) {
    if (open_) stream_->Read(&message, this);
    return open_ = open_ && Await();
  }

  void Abandon() { context_.TryCancel(); }

  grpc::Status Finish() {
    grpc::Status status;
    stream_->Finish(&status, this);
    Await();
    return status;
  }

 private:
  bool Await() {
    void* tag = nullptr;
    bool succeeded = false;
    while (events_.AsyncNext(&tag, &succeeded, Clock::now() + std::chrono::milliseconds(50)) ==
           grpc::CompletionQueue::TIMEOUT) {
      if (cancelled_()) Abandon();
    }
    return succeeded;
  }

  absl::FunctionRef<bool()> cancelled_;
  grpc::CompletionQueue events_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<rpc::ClientMessage, rpc::AgentMessage>> stream_;
  bool open_ = false;
};

rpc::ClientMessage Encode(const AgentJob& job, uint64_t client) {
  rpc::ClientMessage message;
  rpc::Job& encoded = *message.mutable_job();
  encoded.set_instance(job.instance);
  encoded.set_client(client);
  encoded.set_request(job.request);
  encoded.set_timeout_seconds(job.timeout_seconds);
  for (const Upload& upload : job.files) {
    rpc::File& file = *encoded.add_files();
    file.set_sha256(upload.sha256);
    file.set_bytes(std::ssize(upload.bytes));
  }
  return message;
}

void SendFile(std::string_view bytes, JobStream& stream) {
  rpc::ClientMessage message;
  for (size_t offset = 0; offset < bytes.size(); offset += kPieceBytes) {
    message.set_piece(bytes.substr(offset, kPieceBytes));
    if (!stream.Write(message)) return;
  }
}

}  // namespace

AgentClient::AgentClient(const Address& address, const Credentials& credentials)
    : url_("grpc://" + address.ToString()),
      has_tls_(!credentials.authority.empty()),
      // Never in the clear over a network.
      token_(has_tls_ || address.is_loopback ? credentials.token : ""),
      number_(NewInstanceNumber()) {
  SilenceGrpc();
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : kLiveness) arguments.SetInt(name, value);
  arguments.SetMaxReceiveMessageSize(kMaxRpcBytes);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, kReconnectMilliseconds);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, kReconnectMilliseconds);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // A proxy that is set for the web would not reach a board on the desk.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  if (has_tls_) arguments.SetSslTargetNameOverride(kAgentCertificateName);
  channel_ = grpc::CreateCustomChannel(
      (address.is_ipv6() ? "ipv6:" : "ipv4:") + address.ToString(),
      has_tls_
          ? grpc::SslCredentials({credentials.authority, credentials.key, credentials.certificate})
          : grpc::InsecureChannelCredentials(),
      arguments);
}

bool AgentClient::IsConnected() const {
  return channel_->GetState(/*try_to_connect=*/true) == GRPC_CHANNEL_READY;
}

absl::StatusOr<AgentInfo> AgentClient::Describe() const {
  grpc::ClientContext context;
  AddMetadata(token_, context);
  context.set_deadline(Clock::now() + kDescribeTime);
  rpc::Description said;
  const grpc::Status status = rpc::Agent::Stub(channel_).Describe(&context, {}, &said);
  if (!status.ok()) return Explain(status, has_tls_);
  return AgentInfo{.machine = {.architecture = said.architecture(),
                               .cpu = said.cpu(),
                               .arm_cores = said.arm_cores(),
                               .is_emulated = said.is_emulated(),
                               .features = {said.features().begin(), said.features().end()},
                               .threads = said.threads(),
                               .l1_bytes = said.l1_bytes(),
                               .l2_bytes = said.l2_bytes(),
                               .l3_bytes = said.l3_bytes(),
                               .l3_caches = said.l3_caches(),
                               .memory_nodes = said.memory_nodes()},
                   .processor = said.processor(),
                   .machine_name = said.machine(),
                   .instance = said.instance(),
                   .jobs = said.jobs()};
}

absl::StatusOr<std::string> AgentClient::Run(const AgentJob& job,
                                             absl::FunctionRef<bool()> cancelled) const {
  JobStream stream(channel_, token_, cancelled);
  stream.Write(Encode(job, number_));
  std::string response;
  bool broke_protocol = false;
  for (rpc::AgentMessage message; stream.Read(message);) {
    if (message.has_wanted_file() && message.wanted_file() < job.files.size()) {
      SendFile(job.files[message.wanted_file()].bytes, stream);
    } else if (message.has_piece() && response.size() <= kMaxMessageBytes) {
      response += message.piece();
    } else {
      broke_protocol = true;
      stream.Abandon();
    }
  }
  const grpc::Status status = stream.Finish();
  if (broke_protocol)
    return absl::UnimplementedError("the agent's answer is malformed or too long");
  if (status.ok()) return response;
  if (cancelled()) return absl::CancelledError("tuning has ended");
  if (status.error_code() == grpc::CANCELLED) return absl::UnavailableError("the agent hung up");
  return Explain(status, has_tls_);
}

}  // namespace hone::rpc
