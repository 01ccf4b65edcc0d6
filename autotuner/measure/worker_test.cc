// Candidates that misbehave, in a real worker process.
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <memory>
#include <string>

#include "autotuner/measure/kernel_measurer.h"
#include "compiler/codegen/resolve_target.h"
#include "compiler/tensor/builder.h"
#include "rpc/worker/trial.pb.h"
#include "rpc/worker/worker_process.h"
#include "support/files.h"
#include "support/testing.h"

namespace hone::autotuner {
namespace {

using ::absl::StatusCode;
using ::absl_testing::StatusIs;
using ::testing::HasSubstr;

constexpr const char* kWorker = "autotuner/measure/test_worker";

Workload Roots() {
  WorkloadBuilder builder;
  const TensorRef x = builder.Input(DType::kFloat32, {64});
  builder.Output(
      builder.Compute({64}, [&](const Indices& i) { return Unary(ExprKind::kSqrt, x(i)); }));
  return std::move(builder).Finish();
}

// A function of test_kernels.cc.
Program Kernel(const std::string& function, int64_t output_bytes = 256) {
  trial::Program program;
  program.set_library(ReadFile("autotuner/measure/test_kernels.so")->bytes);
  trial::Phase& phase = *program.add_phases();
  phase.set_function(function);
  phase.set_tasks(1);
  program.add_arguments()->set_bytes(256);
  trial::Argument& output = *program.add_arguments();
  output.set_scope(trial::Argument::OUTPUT);
  output.set_bytes(output_bytes);
  return {.trace = {}, .code = program.SerializeAsString()};
}

class WorkerTest : public testing::Test {
 protected:
  absl::StatusOr<PairedTimes> Time(const Program& candidate, double timeout_seconds = 60) {
    return MakeKernelMeasurer(workload_, target_, worker_, {.timeout_seconds = timeout_seconds})
        ->Time(candidate, Kernel("Right"), {.pairs = 3});
  }

  Workload workload_ = Roots();
  Target target_ = *codegen::ResolveTarget("host", 2);
  rpc::WorkerProcess worker_{{kWorker}};
};

TEST_F(WorkerTest, TimesInPairs) {
  ASSERT_OK_AND_ASSIGN(const PairedTimes times, Time(Kernel("Right")));
  EXPECT_EQ(times.candidate.size(), 3);
  EXPECT_EQ(times.incumbent.size(), 3);
}

TEST_F(WorkerTest, ACrashOrAHangCostsOneTrial) {
  EXPECT_THAT(Time(Kernel("Crash")), StatusIs(StatusCode::kAborted, HasSubstr("worker died")));
  EXPECT_OK(Time(Kernel("Right")));
  EXPECT_THAT(Time(Kernel("Hang"), 0.1), StatusIs(StatusCode::kDeadlineExceeded));
  EXPECT_OK(Time(Kernel("Right")));
}

TEST_F(WorkerTest, StopsWaitingWhenCancelled) {
  worker_.CancelWhen([] { return true; });
  EXPECT_THAT(Time(Kernel("Hang")), StatusIs(StatusCode::kCancelled));
}

TEST_F(WorkerTest, IgnoresCtrlC) { EXPECT_OK(Time(Kernel("Interrupt"))); }

TEST_F(WorkerTest, RefusesAProgramThatDoesNotFit) {
  EXPECT_THAT(Time(Kernel("Right", 257)), StatusIs(StatusCode::kInvalidArgument));
  EXPECT_FALSE(Time(Kernel("Missing")).ok());
  EXPECT_OK(Time(Kernel("Right")));
}

TEST_F(WorkerTest, ChecksAgainstTheDefinition) {
  const auto measurer = MakeKernelMeasurer(workload_, target_, worker_, {.timeout_seconds = 60});
  for (const char* wrong : {"Inexact", "Incomplete", "RightIfAnyIsNegative"}) {
    EXPECT_OK(measurer->Check(Kernel("Right")));
    EXPECT_THAT(measurer->Check(Kernel(wrong)), StatusIs(StatusCode::kDataLoss)) << wrong;
  }
}

TEST_F(WorkerTest, DiesWithItsParent) {
  ASSERT_EQ(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);  // The orphan becomes our child.
  if (fork() == 0) _exit(Time(Kernel("KillParentAndHang")).ok() ? 0 : 1);
  for (int process = 0; process < 2; ++process) {
    int status = 0;
    ASSERT_GT(wait(&status), 0);
    EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
  }
}

TEST(WorkerProcessTest, RefusesAnEmptyRequestInsteadOfWaiting) {
  EXPECT_THAT(rpc::WorkerProcess({kWorker}).Call(trial::Request(), 5, {}),
              StatusIs(StatusCode::kInvalidArgument, HasSubstr("names no number of threads")));
}

TEST(WorkerProcessTest, AProgramThatIsNoWorkerIsNotACandidatesFault) {
  const auto start = [](std::vector<std::string> command) {
    return rpc::WorkerProcess(std::move(command)).Call(trial::Request(), 60, {});
  };
  const auto refused = [](const char* why) {
    return StatusIs(StatusCode::kFailedPrecondition, HasSubstr(why));
  };
  EXPECT_THAT(start({"/no/such/program"}), refused("No such file"));
  EXPECT_THAT(start({"/bin/sh", "-c", "exit 3"}), refused("exit status 3"));
  EXPECT_THAT(start({"/bin/sh", "-c", R"(printf '\1\0\0\0\0\0\0\0x' >&3)"}), refused("protocol"));
  EXPECT_THAT(start({"/bin/sh", "-c", "echo not a length >&3"}), refused("past the limit"));
}

}  // namespace
}  // namespace hone::autotuner
