// Random GPU schedules of random workloads must compute, on OpenCL, what the interpreter does.
// `--gtest_random_seed=N` tries other seeds.
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "compiler/codegen/gpu/gpu_target.h"
#include "compiler/driver/compile_kernel.h"
#include "compiler/interpreter/workload_interpreter.h"
#include "compiler/loop/cost.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/space.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/canonicalize.h"
#include "support/testing.h"
#include "tests/gpu/gpu_tools.h"
#include "tests/gpu/opencl_runner.h"
#include "tests/schedules/random_workload.h"

namespace hone {
namespace {

using ::absl_testing::StatusIs;
using ::testing::HasSubstr;

Target CudaTarget(Precision precision, int units) {
  return *codegen::MakeGpuTarget({.architecture = 80, .units = units, .precision = precision},
                                 Architecture::kAmd64);
}

// Large enough for several tiles and slices, and for split sums.
WorkloadExample RandomProduct(Random& random) {
  constexpr DType kF32 = DType::kFloat32;
  const int64_t batch = random.Pick(std::array{1, 1, 3});
  const int64_t rows = random.Pick(std::array{2, 16, 49, 70});
  const int64_t columns = random.Pick(std::array{8, 30, 64, 67});
  const int64_t depth = random.Pick(std::array{27, 64, 136, 256});
  const bool transposed = random.Chance(0.5);
  const Indices shape = transposed ? Indices{columns, depth} : Indices{depth, columns};
  WorkloadBuilder builder;
  const TensorRef x = builder.Input(kF32, {batch, rows, depth});
  const TensorRef w =
      random.Chance(0.5) ? builder.ConstantInput(kF32, shape) : builder.Input(kF32, shape);
  const TensorRef sums = builder.Reduce(
      ExprKind::kAdd, {batch, rows, columns}, {depth}, [&](const Indices& i, const Indices& r) {
        return x({i[0], i[1], r[0]}) * (transposed ? w({i[2], r[0]}) : w({r[0], i[2]}));
      });
  builder.Output(builder.Compute(sums.shape, [&](const Indices& i) { return Max(sums(i), -1); }));
  return {.workload = std::move(builder).Finish(),
          .inputs = {RandomArray(kF32, {batch * rows * depth}, random),
                     RandomArray(kF32, {depth * columns}, random)}};
}

class GpuProperty : public testing::TestWithParam<int> {
 protected:
  // The limits refuse some draws from the space. Bytes always take their dot product.
  absl::StatusOr<schedule::Trace> Draw(const Workload& workload, const Target& target) {
    absl::Status refusal;
    for (int attempt = 0; attempt < 8; ++attempt) {
      HONE_ASSIGN_OR_RETURN(schedule::Trace trace,
                            schedule::DeriveSchedule(workload, target, {{"dot0", 3}}, &random_));
      refusal = At(ToString(trace), Lower(workload, trace, target).status());
      if (!absl::StrContains(refusal.message(), "the device allows")) {
        HONE_RETURN_IF_ERROR(refusal);
        return trace;
      }
    }
    return refusal;
  }

  void Check(const WorkloadExample& example, Precision precision, double tolerance) {
    const Target target = CudaTarget(precision, random_.Pick(std::array{1, 4, 108}));
    const Workload workload = Canonicalize(example.workload);
    SCOPED_TRACE(ToString(workload));
    ASSERT_OK_AND_ASSIGN(const schedule::Trace trace, Draw(workload, target));
    SCOPED_TRACE(ToString(trace));
    ASSERT_OK_AND_ASSIGN(const schedule::Trace again,
                         schedule::DeriveSchedule(workload, target, schedule::ChoicesOf(trace)));
    EXPECT_TRUE(again.steps == trace.steps) << "the decisions do not determine the steps";
    ASSERT_OK_AND_ASSIGN(const schedule::Trace replayed, schedule::ParseTrace(ToString(trace)));

    UseGpuTools();
    ASSERT_OK_AND_ASSIGN(const driver::CompiledKernel cuda,
                         driver::CompileKernel(workload, replayed, target));
    EXPECT_GT(loop::EstimateCost(cuda.kernel, target).seconds, 0);
    EXPECT_EQ(absl::StrContains(cuda.module->text, "mma.sync"), precision != Precision::kFloat32);
    if (trace.steps[0].primitive == "dot") EXPECT_THAT(cuda.module->text, HasSubstr("dp4a"));

    ASSERT_OK_AND_ASSIGN(const std::vector<Array> expected,
                         interpreter::InterpretWorkload(example.workload, example.inputs));
    ASSERT_OK_AND_ASSIGN(const std::vector<Array> actual,
                         RunOnOpenCl(workload, replayed, target, example.inputs));
    ASSERT_EQ(actual.size(), expected.size());
    for (size_t i = 0; i < actual.size(); ++i) {
      ASSERT_EQ(actual[i].size(), expected[i].size());
      EXPECT_EQ(DescribeMismatch(actual[i].Reshaped(expected[i].shape()), expected[i], tolerance),
                "");
    }
  }

  Random random_{static_cast<uint64_t>(GetParam() + 1000 * GTEST_FLAG_GET(random_seed))};
};

class AnyWorkload : public GpuProperty {};
TEST_P(AnyWorkload, MatchesTheInterpreter) {
  WorkloadExample example = RandomExample(random_);
  while (!example.symbols.empty()) example = RandomExample(random_);
  Check(example, Precision::kFloat32, 1e-4);
}
INSTANTIATE_TEST_SUITE_P(Seeds, AnyWorkload, testing::Range(0, 20));

class Integers : public GpuProperty {};
TEST_P(Integers, MatchTheInterpreterExactly) {
  WorkloadExample example = RandomIntegerExample(random_);
  while (!example.symbols.empty()) example = RandomIntegerExample(random_);
  Check(example, Precision::kFloat32, 0);
}
INSTANTIATE_TEST_SUITE_P(Seeds, Integers, testing::Range(0, 16));

class Product : public GpuProperty {};
TEST_P(Product, MatchesTheInterpreterInEachPrecision) {
  const auto precision = static_cast<Precision>(GetParam() % 3);
  Check(RandomProduct(random_), precision, precision == Precision::kFloat32 ? 1e-5 : 2e-3);
}
INSTANTIATE_TEST_SUITE_P(Seeds, Product, testing::Range(0, 9));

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
