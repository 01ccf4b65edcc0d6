// The commands with --device and --shard, and agents that come and go.
#include <signal.h>

#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tests/sandbox.h"
#include "tests/test_agent.h"

namespace hone {
namespace {

using nlohmann::json;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

int Trials(const std::string& condition = "1") {
  const std::string count = QueryIfPossible(
      "r.db", "SELECT count(*) FROM records WHERE outcome != 'guessed' AND " + condition);
  return count.empty() ? 0 : std::stoi(count);
}

void Await(absl::FunctionRef<bool()> condition) {
  const absl::Time deadline = absl::Now() + absl::Minutes(2);
  while (!condition() && absl::Now() < deadline) absl::SleepFor(absl::Milliseconds(10));
  ASSERT_TRUE(condition());
}

void AwaitMoreTrials() {
  const int enough = Trials() + 10;
  Await([&] { return Trials() >= enough; });
}

class DevicesTest : public Sandbox {
 protected:
  std::unique_ptr<TestAgent> Agent(std::vector<std::string> flags = {}, int port = 0) {
    flags.insert(flags.begin(), {Runfile("rpc/agent/hone-agent"), "--cache-folder", "."});
    return std::make_unique<TestAgent>(flags, port);
  }

  pid_t StartTuning(const std::string& limit, const TestAgent& a, const TestAgent& b) {
    return Start({"tune", "cnn.relay", "--db", "r.db", "--threads", "1", "--json", limit,
                  "--no-early-stop", "--device", a.url(), "--device", b.url()});
  }

  void AwaitMessage(const std::string& words) {
    Await([&] { return absl::StrContains(ErrorsSoFar(), words); });
  }
};

class LostAgentTest : public DevicesTest, public testing::WithParamInterface<int> {};

TEST_P(LostAgentTest, CostsNoRecordAndIsNoSchedulesFault) {
  const auto a = Agent({"--machine-name", "a"});
  const auto b = Agent({"--machine-name", "b"});
  const pid_t tuner = StartTuning("--trials=100", *a, *b);
  AwaitMoreTrials();
  a->Signal(GetParam());
  const Finished finished = Wait(tuner);
  ASSERT_THAT(finished, Succeeds());
  EXPECT_THAT(finished.err, HasSubstr(a->url() + " is lost"));
  EXPECT_EQ(json::parse(finished.out)["trials"], 100);
  EXPECT_TRUE(json::parse(finished.out).contains("after_ms"));
  EXPECT_EQ(Trials(), 100);
  EXPECT_EQ(
      Trials("outcome = 'measured' AND id IN (SELECT id FROM records GROUP BY workload, trace)"),
      100);
  EXPECT_THAT(Hone({"verify", "cnn.relay", "--db", "r.db", "--threads", "1", "--device", b->url()}),
              Succeeds());
}

INSTANTIATE_TEST_SUITE_P(Signals, LostAgentTest, testing::Values(SIGKILL, SIGSTOP, SIGTERM));

TEST_F(DevicesTest, ARestartedAgentRejoinsAndTuningFailsWithTheLast) {
  auto a = Agent();
  const auto b = Agent();
  const pid_t tuner = StartTuning("--time=4m", *a, *b);
  AwaitMoreTrials();
  a->Kill();
  AwaitMessage(a->url() + " is lost");
  a = Agent({}, a->port());
  AwaitMessage(a->url() + " has rejoined");
  b->Kill();
  AwaitMoreTrials();
  a->Kill();
  const Finished finished = Wait(tuner);
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, AllOf(HasSubstr("no device is left"), HasSubstr(b->url())));
  EXPECT_EQ(Trials("outcome != 'measured'"), 0);
  ExpectRefusal({"tune", "cnn.relay", "--device", a->url()}, {"no device", "nothing listens"});
}

TEST_F(DevicesTest, AClientThatVanishesFreesTheDevice) {
  const auto agent = Agent();
  ASSERT_THAT(Hone({"compile", "zoo:tiny-bert", "-o", "m.so"}), Succeeds());
  for (const int signal : {SIGKILL, SIGSTOP}) {
    const pid_t client = Start({"run", "m.so", "--repeat", "10000000", "--device", agent->url()});
    int busy = 0;
    Await([&] {  // Loading the model takes a moment, and running it many minutes.
      busy = Report({"doctor", "--device", agent->url()})["devices"][0]["busy"] ? busy + 1 : 0;
      return busy >= 8;
    });
    kill(client, signal);
    EXPECT_THAT(Hone({"run", "m.so", "--device", agent->url()}), Succeeds());
    kill(client, SIGKILL);
    Wait(client);
  }
}

TEST_F(DevicesTest, SizesThatVaryTravelWithTheArrays) {
  const auto agent = Agent();
  Write("open.relay", "def @main(%x: Tensor[(?), int32]) { concatenate((%x, negative(%x))) }");
  WriteArrays("in.npz", {{"x", Array::FromInts(DType::kInt32, {2}, std::vector<int64_t>{3, 4})}});
  ASSERT_THAT(Hone({"compile", "open.relay", "-o", "m.so"}), Succeeds());
  ASSERT_THAT(Hone({"run", "m.so", "-i", "in.npz", "-o", "out.npz", "--device", agent->url()}),
              Succeeds());
  EXPECT_TRUE(frontend::ReadNpz("out.npz")->at(0).array ==
              Array::FromInts(DType::kInt32, {4}, std::vector<int64_t>{3, 4, -3, -4}));
}

TEST_F(DevicesTest, RunsProfilesAndBenchesThroughHoneServe) {
  const TestAgent agent({Runfile("tools/cli/hone"), "serve", "--cache-folder", "."});
  Write("boards.txt", absl::StrCat("\xef\xbb\xbf# The lab\r\n\r\n ", agent.url(), "/  # Desk\r\n",
                                   "grpc://localhost:", agent.port()));
  const std::vector<frontend::NamedArray> inputs = RandomParameters("cnn.relay", 1);
  WriteArrays("in.npz", inputs);
  const json run = Report(
      {"run", "cnn.relay", "-i", "in.npz", "-o", "out.npz", "--profile", "--device", "boards.txt"});
  ExpectInterpretersResult("cnn.relay", inputs, "out.npz");
  EXPECT_GT(run["profile"][0]["ms"], 0);
  EXPECT_GT(run["peak_gflops"], 0);

  const json bench = Report({"bench", "row_sums.relay", "--trials", "3", "--device", "boards.txt"});
  EXPECT_GT(bench["networks"][0]["median_ms"], 0);
  // The device is this machine, so its records are this machine's.
  EXPECT_THAT(Hone({"compile", "row_sums.relay", "--strict", "-o", "m.so"}), Succeeds());
  ExpectRefusal({"run", "m.so", "--device", "127.0.0.1:1"}, {"grpc://HOST:PORT"});
  ExpectRefusal({"run", "m.so", "--device", "grpc://127.0.0.1:99999"}, {"HOST:PORT"});
}

TEST_F(DevicesTest, AnUnlikeDeviceIsLeftOut) {
  const auto whole = Agent();
  if (Report({"doctor"})["host"]["threads"] == 1) GTEST_SKIP() << "the agents would be alike";
  cpu_set_t all;
  cpu_set_t one;
  sched_getaffinity(0, sizeof(all), &all);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof(one), &one);
  const auto narrow = Agent();
  sched_setaffinity(0, sizeof(all), &all);

  const Finished tuned = Hone({"tune", "row_sums.relay", "--trials", "1", "--device", narrow->url(),
                               "--device", whole->url()});
  EXPECT_THAT(tuned.out, HasSubstr(", 1 thread: 1 trial"));
  EXPECT_THAT(tuned.err, HasSubstr(whole->url() + " is left out: it is unlike"));
  const Finished doctor = Hone({"doctor", "--device", narrow->url(), "--device", whole->url()});
  EXPECT_EQ(doctor.status, 1);
  EXPECT_THAT(doctor.out, AllOf(HasSubstr("reachable, trusted, compatible, not busy"),
                                HasSubstr("reachable, trusted, not compatible")));
}

TEST_F(DevicesTest, ByDefaultOnlyTheOwnerGetsIn) {
  namespace fs = std::filesystem;
  const auto agent = Agent();
  const std::vector<std::string> run = {"run", "row_sums.relay", "--device", agent->url()};
  EXPECT_THAT(Hone(run), Succeeds());
  EXPECT_EQ(fs::status(".config/hone/credentials").permissions(), fs::perms::owner_all);

  // Another account has no credentials, or those that its own agent made.
  environment_ = {"XDG_CONFIG_HOME=" + (fs::current_path() / "stranger").string()};
  ExpectRefusal(run, {"--credentials"});
  fs::create_directories("stranger/hone");
  ASSERT_THAT(Hone({"serve", "--new-credentials", "stranger/hone/credentials"}), Succeeds());
  ExpectRefusal(run, {"not trusted"});

  environment_.clear();
  fs::permissions(".config/hone/credentials", fs::perms::others_exec, fs::perm_options::add);
  ExpectRefusal({"serve", "--listen", "127.0.0.1:0"}, {"others have access"});
}

TEST_F(DevicesTest, OnlyTheRightCredentialsGetIn) {
  namespace fs = std::filesystem;
  ASSERT_THAT(Hone({"serve", "--new-credentials", "ours"}), Succeeds());
  ASSERT_THAT(Hone({"serve", "--new-credentials", "theirs"}), Succeeds());
  ExpectRefusal({"serve", "--new-credentials", "ours"}, {"ours", "exists"});
  EXPECT_EQ(fs::status("ours/client/key.pem").permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
  const auto agent = Agent({"--credentials", "ours/agent"});
  const auto mix = [](const std::vector<std::string>& files) {
    fs::remove_all("mixed");
    fs::create_directory("mixed");
    for (const std::string& file : files) fs::copy(file, "mixed");
  };
  const std::vector<std::string> run = {"run",        "row_sums.relay", "--device",
                                        agent->url(), "--credentials",  "mixed"};
  mix({"ours/client/ca.pem", "ours/client/cert.pem", "ours/client/key.pem"});
  EXPECT_THAT(Hone(run), Succeeds());
  mix({"ours/client/ca.pem"});
  ExpectRefusal(run, {"needs a token"});
  Write("mixed/token", "\xef\xbb\xbf" + Read("ours/client/token") + "\r\n");
  EXPECT_THAT(Hone(run), Succeeds());

  mix({"ours/client/ca.pem", "theirs/client/token"});
  ExpectRefusal(run, {"refused the token"});
  EXPECT_THAT(Hone(run).err, Not(HasSubstr(Read("theirs/client/token").substr(0, 16))));
  mix({"theirs/client/ca.pem", "ours/client/token"});
  ExpectRefusal(run, {"certificate is not trusted"});
  mix({"ours/client/ca.pem", "theirs/client/cert.pem", "theirs/client/key.pem"});
  ExpectRefusal(run, {"client's certificate"});
  ExpectRefusal({"run", "row_sums.relay", "--device", agent->url()}, {"--credentials"});
  mix({"ours/agent/token"});
  const auto without_tls = Agent({"--credentials", "mixed"});
  ExpectRefusal(
      {"run", "row_sums.relay", "--device", without_tls->url(), "--credentials", "ours/client"},
      {"start the agent with --credentials"});
  mix({"ours/agent/cert.pem", "ours/agent/key.pem"});
  ExpectRefusal({"serve", "--listen", "127.0.0.1:0", "--credentials", "mixed"}, {"need a token"});
  EXPECT_THAT(Hone({"doctor", "--device", agent->url(), "--credentials", "theirs/client"}).out,
              HasSubstr("reachable, not trusted"));

  // This address is reserved for documentation, so no machine could listen on it.
  Agent();  // Creates the user's own credentials, which a refusal may not.
  ExpectRefusal({"serve", "--listen", "192.0.2.1:9470"}, {"needs TLS", "--new-credentials"});
  mix({"ours/agent/token"});
  ExpectRefusal({"serve", "--listen", "192.0.2.1:9470", "--credentials", "mixed"}, {"needs TLS"});
}

TEST_F(DevicesTest, AModelWith400MegabytesOfWeightsRuns) {
  const auto agent = Agent();
  Write("large.relay",
        "def @main(%x: Tensor[(1, 10240), float32], %w: Tensor[(10240, 10240), float32]) {"
        "  nn.dense(%x, %w) }");
  ASSERT_GT(Report({"compile", "large.relay", "--random-params", "-o", "m.so"})["weight_bytes"],
            4e8);
  ASSERT_THAT(Hone({"run", "m.so", "-o", "here.npz"}), Succeeds());
  ASSERT_THAT(Hone({"run", "m.so", "-o", "there.npz", "--device", agent->url()}), Succeeds());
  EXPECT_TRUE(Read("here.npz") == Read("there.npz"));
}

TEST_F(DevicesTest, ShardsCoverANetworkOnceBetweenThem) {
  std::vector<std::string> merge = {"db", "merge", "--db", "r.db"};
  size_t workloads = 0;
  for (const std::string shard : {"1", "2", "3"}) {
    const json report =
        Report({"tune", "cnn.relay", "--shard", shard + "/3", "--trials", "2", "--db", shard});
    EXPECT_EQ(report["ended_by"], "trials");
    EXPECT_FALSE(report.contains("after_ms"));
    workloads += Report({"db", "list", "--db", shard})["workloads"].size();
    merge.push_back(shard);
  }
  Report(merge);
  EXPECT_EQ(Report({"compile", "cnn.relay", "--db", "r.db", "--strict", "-o", "m.so"})["kernels"],
            workloads);
  ExpectRefusal({"tune", "cnn.relay", "--shard", "0/3"}, {"from 1 to N"}, 2);
  ExpectRefusal({"tune", "cnn.relay", "--shard", "1/3", "-o", "m.so"}, {"--shard"}, 2);
}

}  // namespace
}  // namespace hone
