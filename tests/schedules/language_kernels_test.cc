// The kernels of language models under random schedules, against the interpreter.
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "compiler/codegen/cpu/emit.h"
#include "compiler/codegen/resolve_target.h"
#include "compiler/driver/host_executor.h"
#include "compiler/interpreter/workload_interpreter.h"
#include "compiler/ops/ops.h"
#include "compiler/schedule/first_guess.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/space.h"
#include "compiler/tensor/canonicalize.h"
#include "support/testing.h"
#include "tests/schedules/random_workload.h"

namespace hone {
namespace {

using ::testing::HasSubstr;

int64_t OneOf(Random& random, std::initializer_list<int64_t> values) { return random.Pick(values); }

class LanguageProperty : public testing::TestWithParam<int> {};

TEST_P(LanguageProperty, AnyScheduleMatchesTheInterpreter) {
  Random random(GetParam() + 1000 * GTEST_FLAG_GET(random_seed));
  const int64_t rows = OneOf(random, {1, 5, 16});
  const int64_t columns = OneOf(random, {7, 32, 80});
  const WorkloadExample example =
      GetParam() % 3 == 0 ? CausalAttention(random)
                          : BlockedProduct(random, rows, columns, OneOf(random, {2, 4, 4, 8}));
  ASSERT_OK_AND_ASSIGN(const std::vector<Array> expected,
                       interpreter::InterpretWorkload(example.workload, example.inputs));
  constexpr std::array kTargets = {"cascadelake", "alderlake", "cortex-a76", "x86-64-v3", "x86-64"};
  ASSERT_OK_AND_ASSIGN(const Target target,
                       codegen::ResolveTarget(kTargets[GetParam() % kTargets.size()], 2));
  // Where this machine lacks the target's instructions, their meaning is written out.
  ASSERT_OK_AND_ASSIGN(driver::HostExecutor executor,
                       driver::HostExecutor::Create(codegen::CheckHostCanRun(target).ok()
                                                        ? target
                                                        : *codegen::ResolveTarget("", 2)));
  const Workload workload = Canonicalize(example.workload);
  for (Random* source : {static_cast<Random*>(nullptr), &random}) {
    ASSERT_OK_AND_ASSIGN(const schedule::Trace trace,
                         schedule::DeriveSchedule(workload, target, {}, source));
    // A draw may make too much code.
    if (source != nullptr && !schedule::Lower(workload, trace).ok()) continue;
    SCOPED_TRACE(target.cpu + "\n" + ToString(workload) + ToString(trace));
    ASSERT_OK_AND_ASSIGN(const std::vector<Array> actual,
                         executor.Run(workload, trace, example.inputs));
    EXPECT_EQ(DescribeMismatch(actual[0].Reshaped(expected[0].shape()), expected[0]), "");
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, LanguageProperty, testing::Range(0, 45));

TEST(BlockedProductTest, EachTargetMultipliesIntegers) {
  Random random(1);
  const Workload workload = Canonicalize(BlockedProduct(random, 16, 256, 4).workload);
  for (const auto& [cpu, instruction] :
       {std::pair("cascadelake", "vpdpbusd"), std::pair("x86-64-v3", "vpmaddubsw"),
        std::pair("cortex-a76", "sdot")}) {
    ASSERT_OK_AND_ASSIGN(const Target target, codegen::ResolveTarget(cpu, 2));
    const loop::Kernel kernel =
        schedule::Lower(workload, *schedule::GuessSchedule(workload, target))->kernel;
    EXPECT_THAT(*codegen::EmitKernel(kernel, target, "k", codegen::CodeForm::kAssembly),
                HasSubstr(instruction));
  }
}

}  // namespace
}  // namespace hone
