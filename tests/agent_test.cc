// A real agent, and clients that misbehave.
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <future>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "rpc/agent.grpc.pb.h"
#include "rpc/agent/turn_queue.h"
#include "rpc/agent/upload_cache.h"
#include "rpc/client/device_pool.h"
#include "rpc/protocol.h"
#include "rpc/worker/trial.pb.h"
#include "support/files.h"
#include "support/sanitizers.h"
#include "support/sha256.h"
#include "support/testing.h"
#include "tests/test_agent.h"

namespace hone {
namespace {

using ::absl::StatusCode;
using ::absl_testing::StatusIs;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Of a function of test_kernels.cc.
trial::Request TimingOf(const std::string& function, int64_t input_bytes = 256) {
  trial::Program program;
  program.set_library(ReadFile("autotuner/measure/test_kernels.so")->bytes);
  trial::Phase& phase = *program.add_phases();
  phase.set_function(function);
  phase.set_tasks(1);
  program.add_arguments()->set_bytes(256);
  program.add_arguments()->set_scope(trial::Argument::OUTPUT);
  trial::Request request;
  request.set_threads(1);
  trial::TimeKernels& timing = *request.mutable_time_kernels();
  trial::Input& input = *timing.mutable_buffers()->add_inputs();
  input.set_bytes(input_bytes);
  input.mutable_type()->set_bits(32);
  timing.mutable_buffers()->add_output_bytes(256);
  timing.set_candidate(program.SerializeAsString());
  timing.set_incumbent(timing.candidate());
  timing.mutable_effort()->set_pairs(2);
  return request;
}

class AgentTest : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    setenv("XDG_CONFIG_HOME", testing::TempDir().c_str(), /*overwrite=*/1);
  }

  std::unique_ptr<rpc::DevicePool> Connect() {
    return *rpc::DevicePool::Create(*rpc::ListAgents({{agent_.url()}}, ""),
                                    [](std::string_view note) { ADD_FAILURE() << note; });
  }

  std::shared_ptr<grpc::Channel> Channel() const {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    arguments.SetSslTargetNameOverride(rpc::kAgentCertificateName);
    const rpc::Credentials own = *rpc::OwnClientCredentials();
    return grpc::CreateCustomChannel(
        absl::StrCat("ipv4:127.0.0.1:", agent_.port()),
        grpc::SslCredentials({own.authority, own.key, own.certificate}), arguments);
  }

  grpc::Status Send(const std::vector<rpc::ClientMessage>& messages,
                    const std::string& protocol = rpc::kProtocolVersion) {
    grpc::ClientContext context;
    context.AddMetadata(rpc::kProtocolKey, protocol);
    const auto stream = rpc::Agent::Stub(Channel()).Run(&context);
    for (const rpc::ClientMessage& message : messages) stream->Write(message);
    for (rpc::AgentMessage answer; stream->Read(&answer);) {
    }
    return stream->Finish();
  }

  void SendAndLeave(const rpc::ClientMessage& message) {
    grpc::ClientContext context;
    context.AddMetadata(rpc::kProtocolKey, rpc::kProtocolVersion);
    const auto stream = rpc::Agent::Stub(Channel()).Run(&context);
    stream->Write(message);
    context.TryCancel();
    stream->Finish();
  }

  TestAgent agent_{{"rpc/agent/hone-agent", "--memory-limit", "500MB", "--cache-size", "1MB",
                    "--cache-folder", testing::TempDir()}};
};

TEST_F(AgentTest, AKernelThatCrashesSpinsOrHoardsCostsOneCall) {
  const std::unique_ptr<rpc::DevicePool> pool = Connect();
  EXPECT_THAT(pool->Call(TimingOf("Crash"), 60, {}),
              StatusIs(StatusCode::kAborted, HasSubstr("worker died")));
  EXPECT_OK(pool->Call(TimingOf("Right"), 60, {}));
  EXPECT_THAT(pool->Call(TimingOf("Hang"), 0.1, {}), StatusIs(StatusCode::kDeadlineExceeded));
  EXPECT_OK(pool->Call(TimingOf("Right"), 60, {}));
  if (kHasShadowMemory) return;  // Workers then have no limit on memory.
  EXPECT_THAT(pool->Call(TimingOf("Right", 600'000'000), 60, {}),
              StatusIs(StatusCode::kResourceExhausted));
  EXPECT_OK(pool->Call(TimingOf("Right"), 60, {}));
}

TEST_F(AgentTest, AClientWaitsUntilTheOneBeforeHasGivenUp) {
  const std::unique_ptr<rpc::DevicePool> first = Connect();
  const std::unique_ptr<rpc::DevicePool> second = Connect();
  const auto await_jobs = [&](int jobs) {
    while (rpc::ListAgents({{agent_.url()}}, "")->at(0).info->jobs != jobs) {
      absl::SleepFor(absl::Milliseconds(5));
    }
  };
  std::atomic<bool> give_up = false;
  first->CancelWhen([&] { return give_up.load(); });
  auto spinning =
      std::async(std::launch::async, [&] { return first->Call(TimingOf("Hang"), 500, {}); });
  await_jobs(1);
  auto waiting =
      std::async(std::launch::async, [&] { return second->Call(TimingOf("Right"), 60, {}); });
  await_jobs(2);
  give_up = true;
  EXPECT_THAT(spinning.get(), StatusIs(StatusCode::kCancelled));
  EXPECT_OK(waiting.get());
}

TEST_F(AgentTest, ServesACrowdThatUploadsAndLeaves) {
  const auto visit = [&](int client) {
    for (int round = 0; round < 8; ++round) {
      // Some contents are shared, and they do not all fit in the cache.
      rpc::ClientMessage piece;
      piece.set_piece(std::string(300'000, static_cast<char>('a' + (client + round) % 5)));
      rpc::ClientMessage start;
      rpc::Job& job = *start.mutable_job();
      job.set_instance(Connect()->first().instance);
      job.set_timeout_seconds(60);
      job.set_request(TimingOf("Right").SerializeAsString());
      rpc::File& file = *job.add_files();
      file.set_sha256(Sha256(piece.piece()));
      file.set_bytes(std::ssize(piece.piece()));
      if (round % 3 == 2) {
        SendAndLeave(start);
      } else {
        EXPECT_EQ(Send({start, piece}).error_message(), "");
      }
    }
  };
  std::vector<std::jthread> clients;
  for (int client = 0; client < 6; ++client) clients.emplace_back(visit, client);
  clients.clear();
  EXPECT_OK(Connect()->Call(TimingOf("Right"), 60, {}));
}

TEST_F(AgentTest, RefusesWhatBreaksTheProtocolAndGoesOn) {
  rpc::ClientMessage start;
  rpc::Job& job = *start.mutable_job();
  job.set_instance(Connect()->first().instance);
  job.set_timeout_seconds(60);
  job.set_request(TimingOf("Right").SerializeAsString());
  EXPECT_TRUE(Send({start}).ok());
  EXPECT_THAT(Send({start}, "1").error_message(),
              HasSubstr("speaks protocol 2 and the client '1'"));

  rpc::ClientMessage piece;
  piece.set_piece("four");
  rpc::File& file = *job.add_files();
  file.set_sha256("../name");
  file.set_bytes(4);
  EXPECT_THAT(Send({start, piece}).error_message(), HasSubstr("does not have its hash"));
  file.set_bytes(3);
  EXPECT_THAT(Send({start, piece}).error_message(), HasSubstr("do not add up"));
  file.set_bytes(2'000'000);
  EXPECT_THAT(Send({start}).error_message(), HasSubstr("--cache-size"));

  job.clear_files();
  job.set_request(std::string(rpc::kMaxRpcBytes, 'x'));
  EXPECT_THAT(Send({start}).error_message(), HasSubstr(absl::StrCat(rpc::kMaxRpcBytes)));
  EXPECT_OK(Connect()->Call(TimingOf("Right"), 60, {}));
}

TEST_F(AgentTest, AnswersTheStandardHealthCheck) {
  grpc::ClientContext context;
  const grpc::Slice nothing;
  const grpc::ByteBuffer request(&nothing, 1);
  grpc::ByteBuffer response;
  grpc::Status status(grpc::StatusCode::UNKNOWN, "no answer");
  grpc::CompletionQueue queue;
  grpc::GenericStub stub(Channel());
  const auto call =
      stub.PrepareUnaryCall(&context, "/grpc.health.v1.Health/Check", request, &queue);
  call->StartCall();
  void* tag = &status;
  call->Finish(&response, &status, tag);
  bool finished = false;
  ASSERT_TRUE(queue.Next(&tag, &finished));
  ASSERT_TRUE(status.ok());
  grpc::Slice bytes;
  ASSERT_TRUE(response.DumpToSingleSlice(&bytes).ok());
  EXPECT_THAT(std::vector(bytes.begin(), bytes.end()), ElementsAre(8, 1));  // status: SERVING
}

TEST(UploadCacheTest, KeepsTheLatestFilesWithinItsSpace) {
  rpc::UploadCache cache(testing::TempDir(), 8);
  std::vector<std::string> uploaded;
  for (const std::string text : {"aaaa", "bbbb", "aaaa", "cccc", "aaaa", "bbbb"}) {
    ASSERT_OK_AND_ASSIGN(const Descriptor file,
                         cache.Fetch(Sha256(text), 4, [&](const Descriptor& into) {
                           uploaded.push_back(text);
                           return into.Write(text) ? absl::OkStatus() : absl::UnknownError("full");
                         }));
    EXPECT_EQ(ReadFile(file.Path())->bytes, text);
  }
  EXPECT_THAT(uploaded, ElementsAre("aaaa", "bbbb", "cccc", "bbbb"));
}

TEST(TurnQueueTest, JobsRunOneAtATimeInOrderOfArrival) {
  rpc::TurnQueue queue;
  const rpc::TurnQueue::Client client = {.has_gone = [] { return false; }, .hang_up = [] {}};
  std::vector<int> order;
  std::vector<std::future<absl::Status>> jobs;
  EXPECT_OK(queue.Take(client, [&] {
    for (int number = 1; number <= 5; ++number) {
      jobs.push_back(std::async(std::launch::async, [&, number] {
        return queue.Take(client, [&] { return order.push_back(number), absl::OkStatus(); });
      }));
      while (queue.jobs() <= number) absl::SleepFor(absl::Milliseconds(1));
    }
    order.push_back(0);
    return absl::OkStatus();
  }));
  for (auto& job : jobs) EXPECT_OK(job.get());
  EXPECT_THAT(order, ElementsAre(0, 1, 2, 3, 4, 5));
}

}  // namespace
}  // namespace hone
