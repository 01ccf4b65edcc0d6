// An agent runs the code that its clients send, so only what comes before that can be fuzzed. Each
// program here gets a real library and no phases.
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <string>
#include <thread>

#include "absl/log/check.h"
#include "absl/strings/str_split.h"
#include "host/library_file.h"
#include "rpc/agent/service.h"
#include "rpc/protocol.h"
#include "rpc/worker/trial_server.h"
#include "support/files.h"
#include "tests/fuzz/readers/readers.h"

namespace hone {
namespace {

// A client may ask for gigabytes, which only a real agent's limit on memory would refuse.
int64_t Affordable(int64_t bytes) {
  constexpr int64_t kMost = 1 << 16;
  return bytes > kMost && bytes <= int64_t{1} << 36U ? bytes % kMost : bytes;
}

void Tame(trial::Buffers& buffers) {
  for (trial::Input& input : *buffers.mutable_inputs()) input.set_bytes(Affordable(input.bytes()));
  for (int64_t& bytes : *buffers.mutable_output_bytes()) bytes = Affordable(bytes);
  buffers.set_l2_bytes(Affordable(buffers.l2_bytes()));
}

void Tame(std::string& serialised) {
  static const std::string kLibrary(ReadFile("autotuner/measure/test_kernels.so")->bytes);
  trial::Program program;
  if (serialised.empty() || !program.ParseFromString(serialised)) return;
  program.set_library(kLibrary);
  program.clear_phases();
  for (trial::Argument& argument : *program.mutable_arguments())
    argument.set_bytes(Affordable(argument.bytes()));
  serialised = program.SerializeAsString();
}

void Tame(trial::Request& request) {
  request.set_threads(std::min(request.threads(), 1));
  if (request.has_time_kernels()) {
    trial::TimeKernels& timing = *request.mutable_time_kernels();
    Tame(*timing.mutable_buffers());
    Tame(*timing.mutable_candidate());
    Tame(*timing.mutable_incumbent());
    timing.mutable_effort()->set_pairs(std::min(timing.effort().pairs(), 2));
  } else if (request.has_run_kernel()) {
    trial::RunKernel& run = *request.mutable_run_kernel();
    Tame(*run.mutable_buffers());
    Tame(*run.mutable_program());
    Tame(*run.mutable_prepare());
  }
}

// Calls reach it with no socket.
class LocalAgent {
 public:
  LocalAgent() {
    grpc::ServerBuilder builder;
    builder.RegisterService(&service_);
    server_ = builder.BuildAndStart();
    stub_ = rpc::Agent::NewStub(server_->InProcessChannel({}));
    rpc::Description description;
    CHECK(stub_->Describe(NewContext().get(), {}, &description).ok());
    instance_ = description.instance();
  }

  void Send(std::string_view bytes) {
    const std::unique_ptr<grpc::ClientContext> context = NewContext();
    const auto stream = stub_->Run(context.get());
    std::jthread listener([&] {
      for (rpc::AgentMessage answer; stream->Read(&answer);) {
      }
    });
    for (const std::string_view part : absl::StrSplit(bytes, "NEXT")) {
      rpc::ClientMessage message;
      if (!message.ParseFromString(part)) break;
      if (message.has_job()) Admit(*message.mutable_job());
      if (message.has_piece()) host::CheckModelFile(message.piece()).IgnoreError();
      if (!stream->Write(message)) break;
    }
    stream->WritesDone();
    listener.join();
    stream->Finish();
  }

 private:
  static std::unique_ptr<grpc::ClientContext> NewContext() {
    auto context = std::make_unique<grpc::ClientContext>();
    context->AddMetadata(rpc::kProtocolKey, rpc::kProtocolVersion);
    return context;
  }

  // The worker is another process, whose coverage and faults libFuzzer does not see. So the request
  // is served here, and the agent gets an empty one.
  void Admit(rpc::Job& job) {
    job.set_instance(instance_);
    job.set_client(0);
    trial::Request request;
    if (!request.ParseFromString(job.request())) return;
    Tame(request);
    rpc::TrialServer().Handle(request, {});
    job.clear_request();
  }

  rpc::AgentService service_{{.time_limit_seconds = 10},
                             rpc::UploadCache(std::filesystem::temp_directory_path(), 1 << 20)};
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<rpc::Agent::Stub> stub_;
  uint64_t instance_ = 0;
};

}  // namespace

void FuzzAgent(std::string_view bytes) {
  static LocalAgent& agent = *new LocalAgent;
  agent.Send(bytes);
}

}  // namespace hone
