// The agent's end of agent.proto.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "host/this_machine.h"
#include "rpc/agent.grpc.pb.h"
#include "rpc/agent/job_runner.h"
#include "rpc/agent/turn_queue.h"
#include "rpc/agent/upload_cache.h"
#include "rpc/credentials.h"

namespace hone::rpc {

struct AgentSettings {
  host::MachineDescription machine;
  std::string machine_name;
  bool has_own_credentials = false;  // The user named none.
  Credentials credentials;
  double time_limit_seconds = 0;  // Of one job.
  int64_t memory_bytes = 0;

  bool AcceptsCertificates() const {
    return !credentials.certificate.empty() && !credentials.authority.empty();
  }
  bool Authenticates() const { return AcceptsCertificates() || !credentials.token.empty(); }
};

class AgentService final : public rpc::Agent::Service {
 public:
  using Stream = grpc::ServerReaderWriter<rpc::AgentMessage, rpc::ClientMessage>;

  AgentService(AgentSettings settings, UploadCache uploads);

  grpc::Status Describe(grpc::ServerContext* context, const rpc::DescribeRequest* request,
                        rpc::Description* description) override;
  grpc::Status Run(grpc::ServerContext* context, Stream* stream) override;

 private:
  absl::Status Admit(const grpc::ServerContext& context) const;
  absl::Status CheckJob(const rpc::Job& job) const;
  absl::Status TakeJob(grpc::ServerContext& context, Stream& stream);
  absl::Status ReceiveFile(Stream& stream, int index, int64_t bytes, const Descriptor& file);
  absl::Status RunJob(const rpc::Job& job, grpc::ServerContext& context, Stream& stream);

  const AgentSettings settings_;
  const uint64_t instance_;
  TurnQueue queue_;
  // Only for the job whose turn it is.
  UploadCache uploads_;
  JobRunner runner_;
};

}  // namespace hone::rpc
