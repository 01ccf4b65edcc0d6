// The commands with --target opencl on PoCL, and with --target cuda on the stand-in driver.
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "rpc/worker/trial.pb.h"
#include "rpc/worker/worker_main.h"
#include "rpc/worker/worker_process.h"
#include "tests/gpu/gpu_tools.h"
#include "tests/sandbox.h"
#include "tests/test_agent.h"

namespace hone {
namespace {

using ::absl::StatusCode;
using ::absl_testing::StatusIs;
using nlohmann::json;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class GpuCommandsTest : public Sandbox {
 protected:
  void SetUp() override {
    environment_ = UseGpuTools();
    Sandbox::SetUp();
  }

  std::string StandInPath() const { return "LD_LIBRARY_PATH=" + Runfile("tests/gpu"); }
  void UseStandInDriver() {
    std::erase_if(environment_,
                  [](const std::string& v) { return v.starts_with("LD_LIBRARY_PATH="); });
    environment_.push_back(StandInPath());
  }
};

TEST_F(GpuCommandsTest, OpenClRunsALibraryOfItsOwnDevice) {
  const std::vector<frontend::NamedArray> inputs = RandomParameters("attention.relay", 1);
  WriteArrays("in.npz", inputs);
  ASSERT_THAT(Hone({"compile", "attention.relay", "--target", "opencl:CPU", "-o", "m.so"}),
              Succeeds());
  const json run = Report({"run", "m.so", "-i", "in.npz", "-o", "out.npz", "--profile"});
  ExpectInterpretersResult("attention.relay", inputs, "out.npz");
  EXPECT_GT(run["profile"][0]["ms"], 0);
  EXPECT_GT(run["profile"][0]["roofline"], 0);
  ExpectRefusal({"run", "attention.relay", "--target", "opencl:Voodoo"},
                {"Voodoo", "there is cpu"});
}

// In whatever order float32 adds three columns, it loses the 1 in some row.
TEST_F(GpuCommandsTest, VerifyNamesTheKernelThatDiverges) {
  Write("sum.relay", "def @main(%x: Tensor[(3, 3), float32]) { sum(%x, axis=[1]) }");
  constexpr double kBig = 0x1p30;
  WriteArrays("in.npz", {{"x", Array::FromFloats(DType::kFloat32, {3, 3},
                                                 std::vector{1.0, kBig, -kBig, kBig, 1.0, -kBig,
                                                             kBig, -kBig, 1.0})}});
  const Finished verify =
      Hone({"verify", "sum.relay", "-i", "in.npz", "--target", "opencl", "--json"});
  EXPECT_EQ(verify.status, 1);
  EXPECT_EQ(json::parse(verify.out)["divergence"]["kernel"], "kernel0");
}

TEST_F(GpuCommandsTest, BranchesRoutinesAndOpenSizesAreRight) {
  Write("open.relay",
        R"(def @halve(%x: Tensor[(?, 5), float32], %n: int32) -> Tensor[(?, 5), float32] {
      if (%n > 0) { @halve(nn.softmax(%x) * 0.5f, %n - 1) } else { %x } }
    def @main(%x: Tensor[(?, 5), float32]) {
      %y = @halve(%x, cast(sum(abs(%x)) > 1f, dtype="int32") + 2);
      (cumsum(%y, axis=0), sort(%x, axis=0), argwhere(%x > 0f), nn.pad(%y, 0f, pad_width=[[1, 2], [0, 1]])) })");
  EXPECT_THAT(Hone({"verify", "open.relay", "--target", "opencl"}), Succeeds());
  EXPECT_THAT(Hone({"compile", "open.relay", "--target", "cuda:sm_90", "-o", "m.so"}), Succeeds());
}

class OpenClTuningTest : public GpuCommandsTest, public testing::WithParamInterface<bool> {};

// On some processors the usual first guess is already among PoCL's best. This one has no register
// tile and takes several times as long, so that noise cannot decide the test.
constexpr char kPoorGuess[] = R"(hone-trace 1
decide product0.split 1
decide product0.threads 128
decide product0.across 2
decide product0.columns 1
decide product0.padding 0
decide product0.depth 8
decide product0.buffers 1
fuse 2
launch 128 1
tile 2 2 1 1 8 1 0 0
)";

TEST_P(OpenClTuningTest, FindsABetterScheduleThatIsRight) {
  const TestAgent agent({Runfile("rpc/agent/hone-agent"), "--cache-folder", "."});
  std::vector<std::string> common = {"--target", "opencl"};
  if (GetParam()) {
    common.insert(common.end(), {"--device", agent.url()});
    environment_.clear();  // Only the agent has OpenCL.
  }
  const auto with = [&](std::vector<std::string> words) {
    words.insert(words.end(), common.begin(), common.end());
    return words;
  };
  ASSERT_THAT(Hone(with({"tune", "dense.relay", "--trials", "1"})), Succeeds());
  Query(kDefaultDatabase, absl::StrCat("UPDATE selections SET best = first_guess;"
                                       "DELETE FROM records WHERE outcome != 'guessed';"
                                       "DELETE FROM verdicts;"
                                       "UPDATE records SET trace = '",
                                       kPoorGuess, "'"));
  const json tuned = Report(with({"tune", "dense.relay", "--trials", "12", "--no-early-stop"}));
  EXPECT_LT(tuned["after_ms"], tuned["before_ms"]) << tuned;
  EXPECT_EQ(Query(kDefaultDatabase,
                  "SELECT count(*) FROM records WHERE outcome NOT IN ('measured', 'guessed')"),
            "0");
  const std::vector<frontend::NamedArray> inputs = RandomParameters("dense.relay", 1);
  WriteArrays("in.npz", inputs);
  EXPECT_THAT(Hone(with({"compile", "dense.relay", "--strict", "-o", "m.so"})), Succeeds());
  EXPECT_THAT(Hone(with({"run", "dense.relay", "-i", "in.npz", "-o", "out.npz"})), Succeeds());
  ExpectInterpretersResult("dense.relay", inputs, "out.npz");
  EXPECT_THAT(Hone({"compile", "dense.relay", "--strict", "-o", "m.so"}), Not(Succeeds()));
}

INSTANTIATE_TEST_SUITE_P(HereAndThroughAnAgent, OpenClTuningTest, testing::Bool());

// Of a kernel with one output.
trial::Request TimingOf(const trial::GpuCode& code, const std::string& function) {
  trial::Program program;
  *program.mutable_gpu() = code;
  trial::Phase& phase = *program.add_phases();
  phase.set_function(function);
  phase.set_tasks(1);
  phase.set_threads(32);
  trial::Argument& output = *program.add_arguments();
  output.set_scope(trial::Argument::OUTPUT);
  output.set_bytes(256);
  trial::Request request;
  request.set_threads(1);
  trial::TimeKernels& timing = *request.mutable_time_kernels();
  timing.mutable_buffers()->add_output_bytes(256);
  timing.set_candidate(program.SerializeAsString());
  timing.set_incumbent(timing.candidate());
  timing.mutable_effort()->set_pairs(2);
  return request;
}

TEST_F(GpuCommandsTest, AnOpenClKernelThatFaultsOrHangsCostsOneCall) {
  rpc::WorkerProcess worker({Runfile("tools/cli/hone"), rpc::kWorkerArgument});
  trial::Request listing;
  listing.mutable_list_gpus();
  ASSERT_OK_AND_ASSIGN(const trial::Response devices, worker.Call(listing, 60, {}));
  trial::GpuCode code;
  code.set_device(devices.gpus(0).name());
  code.set_text(R"(
    kernel void Idle(global int* b, ulong offset) { b[0] = 1; }
    kernel void Fault(global int* b, ulong offset) { b[(1L << 60) + offset] = 1; }
    kernel void Hang(volatile global int* b, ulong offset) { while (offset == 0) b[0] = 1; })");
  EXPECT_THAT(worker.Call(TimingOf(code, "Fault"), 60, {}), StatusIs(StatusCode::kAborted));
  EXPECT_OK(worker.Call(TimingOf(code, "Idle"), 60, {}));
  EXPECT_THAT(worker.Call(TimingOf(code, "Hang"), 1, {}), StatusIs(StatusCode::kDeadlineExceeded));
  EXPECT_OK(worker.Call(TimingOf(code, "Idle"), 60, {}));
}

TEST_F(GpuCommandsTest, ACudaFaultGetsAFreshWorker) {
  rpc::WorkerProcess worker(
      {"/usr/bin/env", StandInPath(), Runfile("tools/cli/hone"), rpc::kWorkerArgument});
  trial::GpuCode code;
  code.set_is_cuda(true);
  code.set_device("Stand-in_B");
  code.set_architecture(75);
  code.set_text("Idle Fault");
  EXPECT_THAT(worker.Call(TimingOf(code, "Fault"), 60, {}),
              StatusIs(StatusCode::kAborted, HasSubstr("CUDA_ERROR_ILLEGAL_ADDRESS")));
  ASSERT_OK_AND_ASSIGN(const trial::Response timed, worker.Call(TimingOf(code, "Idle"), 60, {}));
  EXPECT_GT(timed.candidate_seconds(0), 0);
}

TEST_F(GpuCommandsTest, StartingCudaIsNoPartOfATrialsTime) {
  rpc::WorkerProcess worker({"/usr/bin/env", StandInPath(), "STAND_IN_START_SECONDS=4",
                             Runfile("tools/cli/hone"), rpc::kWorkerArgument});
  trial::GpuCode code;
  code.set_is_cuda(true);
  code.set_device("Stand-in_B");
  code.set_architecture(75);
  const trial::GpuCode device = code;
  code.set_text("Idle");
  trial::Request request = TimingOf(code, "Idle");
  *request.mutable_gpu() = device;
  EXPECT_OK(worker.Call(request, 3, {}));
}

// The rows are too long for shared memory, so the threads of a block share them in global memory.
TEST_F(GpuCommandsTest, WhatThreadsShareAcrossABarrierIsNotRestricted) {
  Write("norm.relay", R"(def @main(%x: Tensor[(64, 6144), float32], %g: Tensor[(6144), float32]) {
      nn.layer_norm(tanh(%x), %g, %g) })");
  const Finished listing =
      Hone({"compile", "norm.relay", "--target", "cuda:sm_80", "--emit", "source"});
  ASSERT_THAT(listing, Succeeds());
  int with_barriers = 0;
  for (const std::string_view function : absl::StrSplit(listing.out, "\nKERNEL(")) {
    if (!absl::StrContains(function, "BARRIER;")) continue;
    ++with_barriers;
    for (const std::string_view parameter :
         absl::StrSplit(function.substr(0, function.find('{')), ','))
      EXPECT_EQ(absl::StrContains(parameter, "const"), absl::StrContains(parameter, "restrict"))
          << parameter;
  }
  EXPECT_GT(with_barriers, 0);
}

TEST_F(GpuCommandsTest, AnIndexOutOfRangeFailsTheRun) {
  Write("g.relay", R"(def @main(%x: Tensor[(3), float32], %i: Tensor[(2), int64]) {
      gather(%x, %i, axis=0) /* from "pick" */ })");
  WriteArrays("in.npz", {{"x", Array(DType::kFloat32, {3})},
                         {"i", Array::FromInts(DType::kInt64, {2}, Shape{1, 3})}});
  const std::string words =
      "node 'pick': the index 3 is out of range: it must be at least -3 and below 3";
  EXPECT_THAT(Hone({"run", "g.relay", "--target", "opencl", "-i", "in.npz"}).err, HasSubstr(words));
  EXPECT_THAT(Hone({"verify", "g.relay", "--target", "opencl"}), Succeeds());
}

TEST_F(GpuCommandsTest, AKernelOverItsOwnLimitOfThreadsIsNamed) {
  ASSERT_THAT(Hone({"compile", "dense.relay", "--target", "opencl", "-o", "m.so"}), Succeeds());
  environment_.emplace_back("POCL_MAX_WORK_GROUP_SIZE=4");
  const Finished run = Hone({"run", "m.so"});
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err, HasSubstr("this device allows it 4"));
}

TEST_F(GpuCommandsTest, CudaSourceGivesTheRightAnswerOnTheStandIn) {
  UseStandInDriver();
  EXPECT_THAT(Hone({"verify", "zoo:tiny-cnn", "--target", "cuda"}), Succeeds());
  EXPECT_THAT(Hone({"doctor"}).out, AllOf(HasSubstr("Stand-in_A"), HasSubstr("sm_80")));
  environment_.emplace_back("STAND_IN_ARCHITECTURE=70");
  ExpectRefusal({"run", "zoo:tiny-cnn", "--target", "cuda"}, {"sm_70 is too old", "sm_75"});
}

TEST_F(GpuCommandsTest, DefaultSchedulesDoNotSpillAndUseTensorCoresOnlyIfAsked) {
  for (const std::string precision : {"float32", "tf32", "float16"}) {
    const Finished listing = Hone({"compile", "zoo:tiny-bert", "--target", "cuda:sm_90",
                                   "--precision", precision, "--emit", "asm"});
    ASSERT_THAT(listing, Succeeds());
    EXPECT_THAT(listing.out, HasSubstr(" 0 bytes spill stores"));
    EXPECT_THAT(listing.out, Not(testing::ContainsRegex("[1-9][0-9]* bytes spill")));
    EXPECT_EQ(absl::StrContains(listing.out, "f32.f16.f16.f32"), precision == "float16");
    EXPECT_EQ(absl::StrContains(listing.out, "f32.tf32.tf32.f32"), precision == "tf32");
  }
}

TEST_F(GpuCommandsTest, SaysWhatToInstall) {
  environment_ = {"HONE_NVRTC=/nowhere", "OCL_ICD_VENDORS=/nowhere", "CUDA_VISIBLE_DEVICES="};
  ExpectRefusal({"compile", "dense.relay", "--target", "cuda:sm_80", "-o", "m.so"},
                {"NVRTC", "install"});
  ExpectRefusal({"run", "dense.relay", "--target", "cuda"}, {"CUDA", "--target cuda:sm_80"});
  ExpectRefusal({"tune", "dense.relay", "--target", "opencl"}, {"OpenCL", "install"});
  ExpectRefusal({"compile", "dense.relay", "--precision", "tf32", "-o", "m.so"}, {"--target cuda"});
  ExpectRefusal(
      {"compile", "dense.relay", "--target", "cuda:sm_75", "--precision", "tf32", "-o", "m.so"},
      {"sm_80"});
  EXPECT_THAT(Hone({"compile", "dense.relay", "--target", "cuda:sm_80", "--emit", "source"}).out,
              HasSubstr("__global__"));
}

}  // namespace
}  // namespace hone
