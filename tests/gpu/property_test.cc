// Random GPU schedules of random workloads must compute, on OpenCL, what the interpreter does.
// `--gtest_random_seed=N` tries other seeds.
#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "compiler/driver/compile_kernel.h"
#include "compiler/loop/cost.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/space.h"
#include "compiler/tensor/canonicalize.h"
#include "support/testing.h"
#include "tests/gpu/gpu_tools.h"
#include "tests/gpu/opencl_runner.h"
#include "tests/gpu/random_cases.h"

namespace hone {
namespace {

using ::absl_testing::StatusIs;
using ::testing::HasSubstr;

constexpr int kCases = 80;

class GpuProperty : public testing::TestWithParam<int> {};

TEST_P(GpuProperty, MatchesTheInterpreter) {
  const GpuCase drawn = RandomGpuCase(GetParam());
  const auto& [example, target, trace, tolerance] = drawn;
  SCOPED_TRACE(drawn.Describe());
  ASSERT_OK_AND_ASSIGN(
      const schedule::Trace again,
      schedule::DeriveSchedule(example.workload, target, schedule::ChoicesOf(trace)));
  EXPECT_TRUE(again.steps == trace.steps) << "the decisions do not determine the steps";
  ASSERT_OK_AND_ASSIGN(const schedule::Trace replayed, schedule::ParseTrace(ToString(trace)));

  UseGpuTools();
  ASSERT_OK_AND_ASSIGN(const driver::CompiledKernel cuda,
                       driver::CompileKernel(example.workload, replayed, target));
  EXPECT_GT(loop::EstimateCost(cuda.kernel, target).seconds, 0);
  const std::string& ptx = cuda.module->text;
  EXPECT_EQ(absl::StrContains(ptx, ".row.col.f32"), target.precision() != Precision::kFloat32);
  if (trace.steps[0].primitive == "dot") EXPECT_THAT(ptx, testing::ContainsRegex("dp4a|m16n8k32"));

  ASSERT_OK_AND_ASSIGN(const std::vector<Array> actual, RunOnOpenCl(example, replayed, target));
  EXPECT_EQ(CompareWithInterpreter(drawn, actual), "");
}

INSTANTIATE_TEST_SUITE_P(Seeds, GpuProperty, testing::Range(0, kCases));

TEST(GpuCases, ReachEachKindOfCode) {
  std::string all;
  for (int number = 0; number < kCases; ++number) {
    const auto [example, target, trace, tolerance] = RandomGpuCase(number);
    const loop::Kernel kernel = Lower(example.workload, trace, target)->kernel;
    const std::string source = *driver::PrintGpuSource(kernel, *target.gpu, "k", {});
    all += ToString(trace) + source.substr(source.find("\nKERNEL("));
    if (absl::StrContains(source, " MMA_BYTES(") && absl::StrContains(ToString(trace), "nest"))
      all += "scaled blocks";
  }
  for (const char* part : {"MMA_BYTES", "MMA_TF32", "MMA_FLOAT16", " COPY(16", " COPY(4", "i64 n0",
                           "\nsweep", "scaled blocks"})
    EXPECT_TRUE(absl::StrContains(all, part)) << part;
}

TEST(GpuCases, AttentionKeepsNothingInGlobalMemory) {
  for (int number = 3; number < kCases; number += 8) {
    const auto [example, target, drawn, tolerance] = RandomGpuCase(number);
    const schedule::Trace trace = *schedule::DeriveSchedule(example.workload, target);
    const loop::Kernel kernel = Lower(example.workload, trace, target)->kernel;
    EXPECT_EQ(std::ranges::count(kernel.buffers, loop::BufferScope::kShared, &loop::Buffer::scope),
              0)
        << ToString(example.workload) << ToString(trace);
  }
}

TEST(GpuCases, APipelineMayTakeMoreThan48Kilobytes) {
  GpuCase drawn = RandomGpuCase(1);
  drawn.trace =
      *schedule::ParseTrace("hone-trace 1\nfuse 2\nlaunch 256 1\ntile 2 16 4 8 32 4 0 0\n");
  UseGpuTools();
  ASSERT_OK_AND_ASSIGN(const driver::CompiledKernel cuda,
                       driver::CompileKernel(drawn.example.workload, drawn.trace, drawn.target));
  EXPECT_EQ(cuda.kernel.phases[0].shared_bytes, 96 << 10);
  EXPECT_THAT(cuda.module->text, AllOf(HasSubstr(".extern .shared"), HasSubstr("cp.async.ca")));
  ASSERT_OK_AND_ASSIGN(const std::vector<Array> actual,
                       RunOnOpenCl(drawn.example, drawn.trace, drawn.target));
  EXPECT_EQ(CompareWithInterpreter(drawn, actual), "");
}

TEST(GpuLimits, RefuseAScheduleBeforeItIsCompiled) {
  Random random(2);
  const Workload workload = Canonicalize(RandomProduct(random).workload);
  const Target roomy = CudaTarget(Precision::kTf32, 4);
  ASSERT_OK_AND_ASSIGN(const schedule::Trace trace, schedule::DeriveSchedule(workload, roomy, {}));
  ASSERT_OK(Lower(workload, trace, roomy));
  const auto refusal = [&](auto change) {
    Target target = roomy;
    change(*target.gpu);
    return Lower(workload, trace, target).status();
  };
  const auto says = [](const char* words) { return StatusIs(testing::_, HasSubstr(words)); };
  EXPECT_THAT(refusal([](Gpu& gpu) { gpu.max_threads = 32; }), says("threads in a block"));
  EXPECT_THAT(refusal([](Gpu& gpu) { gpu.shared_bytes = 256; }), says("bytes of shared memory"));
  EXPECT_THAT(refusal([](Gpu& gpu) { gpu.architecture = 75; }), says("no tensor cores"));
  EXPECT_THAT(refusal([](Gpu& gpu) { gpu.precision = Precision::kFloat32; }),
              says("not asked for"));
}

}  // namespace
}  // namespace hone
