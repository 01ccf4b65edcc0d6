#include "rpc/agent/service.h"

#include <openssl/crypto.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "rpc/protocol.h"
#include "rpc/worker/channel.h"
#include "support/sha256.h"
#include "support/status.h"

namespace hone::rpc {
namespace {

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

std::string_view Metadata(const grpc::ServerContext& context, const char* key) {
  const auto found = context.client_metadata().find(key);
  if (found == context.client_metadata().end()) return "";
  return {found->second.data(), found->second.size()};
}

// Takes the same time wherever they differ, and whatever their lengths.
bool IsSameSecret(std::string_view a, std::string_view b) {
  const std::string digest = Sha256(a);
  return CRYPTO_memcmp(digest.data(), Sha256(b).data(), digest.size()) == 0;
}

absl::Status ClientHasGone() { return absl::CancelledError("the client has gone"); }

}  // namespace

AgentService::AgentService(AgentSettings settings, UploadCache uploads)
    : settings_(std::move(settings)),
      instance_(NewInstanceNumber()),
      uploads_(std::move(uploads)),
      runner_(settings_.memory_bytes) {}

absl::Status AgentService::Admit(const grpc::ServerContext& context) const {
  const std::string& token = settings_.credentials.token;
  const std::string_view shown = Metadata(context, kTokenKey);
  // The handshake has refused any certificate that the authority did not sign.
  const bool certified = settings_.AcceptsCertificates() && context.auth_context() != nullptr &&
                         context.auth_context()->IsPeerAuthenticated();
  if (!certified && (token.empty() || !IsSameSecret(shown, kTokenPrefix + token))) {
    return absl::UnauthenticatedError(
        shown.empty() || token.empty()
            ? "the agent needs a token or a client certificate; give --credentials"
            : "the agent refused the token; give the --credentials that were made with its own");
  }
  if (const std::string_view version = Metadata(context, kProtocolKey);
      version != kProtocolVersion) {
    return absl::UnimplementedError(absl::StrCat("the agent speaks protocol ", kProtocolVersion,
                                                 " and the client '", version.substr(0, 16),
                                                 "'; use the same release of hone for both"));
  }
  return absl::OkStatus();
}

grpc::Status AgentService::Describe(grpc::ServerContext* context,
                                    const rpc::DescribeRequest* /*request*/,
                                    rpc::Description* description) {
  if (const absl::Status status = Admit(*context); !status.ok()) return ToGrpc(status);
  const host::MachineDescription& machine = settings_.machine;
  description->set_architecture(machine.architecture);
  description->set_cpu(machine.cpu);
  description->mutable_features()->Add(machine.features.begin(), machine.features.end());
  description->set_arm_cores(machine.arm_cores);
  description->set_is_emulated(machine.is_emulated);
  description->set_threads(machine.threads);
  description->set_l1_bytes(machine.l1_bytes);
  description->set_l2_bytes(machine.l2_bytes);
  description->set_l3_bytes(machine.l3_bytes);
  description->set_l3_caches(machine.l3_caches);
  description->set_memory_nodes(machine.memory_nodes);
  description->set_processor(host::ProcessorName());
  description->set_machine(settings_.machine_name);
  description->set_instance(instance_);
  description->set_jobs(queue_.jobs());
  return grpc::Status::OK;
}

grpc::Status AgentService::Run(grpc::ServerContext* context, Stream* stream) {
  return ToGrpc(TakeJob(*context, *stream));
}

absl::Status AgentService::CheckJob(const rpc::Job& job) const {
  if (job.instance() != instance_) return absl::UnavailableError("the agent has restarted");
  if (!(job.timeout_seconds() > 0)) return InvalidError("the job has no timeout");
  if (std::cmp_greater(job.files_size(), kMaxFiles))
    return InvalidError("the job has too many files");
  double bytes = 0;
  for (const rpc::File& file : job.files()) {
    if (file.bytes() < 0) return InvalidError("a file's size is negative");
    bytes += static_cast<double>(file.bytes());
  }
  if (bytes <= static_cast<double>(uploads_.capacity())) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the files take ", bytes / 1e6, " MB, and the agent keeps ",
                   static_cast<double>(uploads_.capacity()) / 1e6, "; raise its --cache-size"));
}

absl::Status AgentService::TakeJob(grpc::ServerContext& context, Stream& stream) {
  HONE_RETURN_IF_ERROR(Admit(context));
  rpc::ClientMessage message;
  if (!stream.Read(&message) || !message.has_job()) {
    return InvalidError("the first message must be a job of at most ", kMaxRpcBytes, " bytes");
  }
  HONE_RETURN_IF_ERROR(CheckJob(message.job()));
  return queue_.Take(
      {.has_gone = [&] { return context.IsCancelled(); }, .hang_up = [&] { context.TryCancel(); }},
      [&] { return RunJob(message.job(), context, stream); });
}

absl::Status AgentService::ReceiveFile(Stream& stream, int index, int64_t bytes,
                                       const Descriptor& file) {
  rpc::AgentMessage wish;
  wish.set_wanted_file(index);
  if (!queue_.AwaitClient([&] { return stream.Write(wish); })) return ClientHasGone();
  for (rpc::ClientMessage message; bytes > 0; bytes -= std::ssize(message.piece())) {
    if (!queue_.AwaitClient([&] { return stream.Read(&message); })) return ClientHasGone();
    if (message.piece().empty() || std::ssize(message.piece()) > bytes) {
      return InvalidError("a file's pieces do not add up to its size");
    }
    if (!file.Write(message.piece())) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "the agent cannot keep an upload: ", std::strerror(errno), "; see its --cache-folder"));
    }
  }
  return absl::OkStatus();
}

// Transfers are part of the turn, since they would disturb another client's timing.
absl::Status AgentService::RunJob(const rpc::Job& job, grpc::ServerContext& context,
                                  Stream& stream) {
  trial::Request request;
  if (!request.ParseFromString(job.request())) return InvalidError("the request is malformed");
  std::vector<Descriptor> files;
  for (const rpc::File& file : job.files()) {
    const auto receive = [&](const Descriptor& into) {
      return ReceiveFile(stream, static_cast<int>(files.size()), file.bytes(), into);
    };
    HONE_ASSIGN_OR_RETURN(Descriptor fetched, uploads_.Fetch(file.sha256(), file.bytes(), receive));
    files.push_back(std::move(fetched));
  }
  const double timeout = std::min(job.timeout_seconds(), settings_.time_limit_seconds);
  trial::Response result =
      runner_.Run(job.client(), request, timeout, files, [&] { return context.IsCancelled(); });
  // A kernel's request is short, so there it is the kernel that spins.
  if (result.code() == static_cast<int>(absl::StatusCode::kDeadlineExceeded) &&
      timeout < job.timeout_seconds() && !files.empty()) {
    result.set_code(static_cast<int>(absl::StatusCode::kResourceExhausted));
    result.set_message(
        absl::StrCat("the job took over ", timeout, " s; raise the agent's --time-limit"));
  }
  const std::string response = std::exchange(result, {}).SerializeAsString();
  rpc::AgentMessage message;
  for (size_t offset = 0; offset < response.size(); offset += kPieceBytes) {
    message.set_piece(std::string_view(response).substr(offset, kPieceBytes));
    if (!queue_.AwaitClient([&] { return stream.Write(message); })) return ClientHasGone();
  }
  return absl::OkStatus();
}

}  // namespace hone::rpc
