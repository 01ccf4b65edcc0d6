// Dot-product instructions against the interpreter. `--gtest_random_seed=N` tries other seeds.
#include "compiler/schedule/rewrites/dot.h"

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "compiler/codegen/cpu/emit.h"
#include "compiler/codegen/resolve_target.h"
#include "compiler/driver/host_executor.h"
#include "compiler/interpreter/workload_interpreter.h"
#include "compiler/schedule/first_guess.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/space.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/canonicalize.h"
#include "compiler/tensor/size.h"
#include "support/testing.h"
#include "tests/schedules/random_workload.h"

namespace hone {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// Where this machine lacks the target's instructions, their meaning is written out.
absl::StatusOr<driver::HostExecutor> ExecutorFor(const Target& target) {
  return driver::HostExecutor::Create(
      codegen::CheckHostCanRun(target).ok() ? target : *codegen::ResolveTarget("", 2));
}

class IntegerProperty : public testing::TestWithParam<int> {};

TEST_P(IntegerProperty, SumsAreExactInEveryForm) {
  Random random(GetParam() + 1000 * GTEST_FLAG_GET(random_seed));
  const WorkloadExample example = RandomIntegerExample(random);
  const Workload workload = Canonicalize(example.workload);
  ASSERT_OK_AND_ASSIGN(
      const std::vector<Array> expected,
      interpreter::InterpretWorkload(example.workload, example.inputs, example.symbols));
  constexpr std::array kTargets = {"cascadelake", "alderlake", "cortex-a76", "x86-64-v3", "x86-64"};
  ASSERT_OK_AND_ASSIGN(const Target target,
                       codegen::ResolveTarget(kTargets[GetParam() % kTargets.size()], 2));
  ASSERT_OK_AND_ASSIGN(const schedule::Trace guess, schedule::DeriveSchedule(workload, target));
  schedule::Choices form = schedule::ChoicesOf(guess);
  std::erase_if(form, [](const auto& choice) { return !choice.first.starts_with("dot"); });
  ASSERT_OK_AND_ASSIGN(schedule::Trace trace,
                       schedule::DeriveSchedule(workload, target, form, &random));
  if (!schedule::Lower(workload, trace).ok()) trace = guess;  // A draw may make too much code.
  SCOPED_TRACE(target.cpu + "\n" + ToString(workload) + ToString(trace));
  ASSERT_OK_AND_ASSIGN(const schedule::Trace replayed, schedule::ParseTrace(ToString(trace)));
  ASSERT_OK_AND_ASSIGN(driver::HostExecutor executor, ExecutorFor(target));
  ASSERT_OK_AND_ASSIGN(const std::vector<Array> actual,
                       executor.Run(workload, replayed, example.inputs, example.symbols));
  EXPECT_EQ(DescribeMismatch(actual[0].Reshaped(expected[0].shape()), expected[0]), "");
}

INSTANTIATE_TEST_SUITE_P(Seeds, IntegerProperty, testing::Range(0, 100));

Workload Product(DType data, DType weights, int64_t depth) {
  const DType type = IsFloat(data) ? DType::kFloat32 : DType::kInt32;
  WorkloadBuilder builder;
  const TensorRef x = builder.Input(data, {24, depth});
  const TensorRef w = builder.ConstantInput(weights, {70, depth});
  builder.Output(
      builder.Reduce(ExprKind::kAdd, {24, 70}, {depth}, [&](const Indices& i, const Indices& r) {
        return Cast(type, x({i[0], r[0]})) * Cast(type, w({i[1], r[0]}));
      }));
  return Canonicalize(std::move(builder).Finish());
}

std::string Assembly(const Workload& workload, const Target& target) {
  const loop::Kernel kernel =
      schedule::Lower(workload, *schedule::GuessSchedule(workload, target))->kernel;
  return *codegen::EmitKernel(kernel, target, "k", codegen::CodeForm::kAssembly);
}

TEST(DotTest, EachTargetUsesItsInstruction) {
  for (const DType data : {DType::kUInt8, DType::kInt8}) {
    const Workload workload = Product(data, DType::kInt8, 256);
    const auto assembly = [&](const char* cpu) {
      return Assembly(workload, *codegen::ResolveTarget(cpu, 2));
    };
    EXPECT_THAT(assembly("cascadelake"), testing::ContainsRegex("vpdpbusd.%zmm"));
    EXPECT_THAT(assembly("alderlake"), testing::ContainsRegex("vpdpbusd.%ymm"));
    EXPECT_THAT(assembly("x86-64-v3"), AllOf(HasSubstr("vpmaddwd"), Not(HasSubstr("vpmaddubsw"))));
    EXPECT_THAT(assembly("cortex-a76"), HasSubstr("sdot"));
    EXPECT_THAT(assembly("cortex-a53"), Not(HasSubstr("sdot")));
  }
}

TEST(DotTest, FloatsAreRoundedOnlyOnRequestAndSumInFloat32) {
  ASSERT_OK_AND_ASSIGN(const Target plain, codegen::ResolveTarget("cooperlake", 2));
  ASSERT_OK_AND_ASSIGN(const Target rounding, codegen::WithPrecision(plain, Precision::kBFloat16));
  EXPECT_FALSE(
      codegen::WithPrecision(*codegen::ResolveTarget("x86-64-v4"), Precision::kBFloat16).ok());
  for (const int64_t depth : {512, 67}) {
    const Workload workload = Product(DType::kFloat32, DType::kFloat32, depth);
    EXPECT_THAT(Assembly(workload, plain), Not(HasSubstr("vdpbf16ps")));
    EXPECT_THAT(Assembly(workload, rounding), HasSubstr("vdpbf16ps"));

    Random random(1);
    const std::vector<Array> inputs = {RandomArray(DType::kFloat32, {24, depth}, random),
                                       RandomArray(DType::kFloat32, {70, depth}, random)};
    std::vector<Array> rounded;
    for (const Array& input : inputs) {
      Array& copy = rounded.emplace_back(DType::kBFloat16, input.shape());
      for (int64_t i = 0; i < input.size(); ++i) copy.SetFloat(i, input.GetFloat(i));
    }
    ASSERT_OK_AND_ASSIGN(const std::vector<Array> expected,
                         interpreter::InterpretWorkload(
                             Product(DType::kBFloat16, DType::kBFloat16, depth), rounded));
    ASSERT_OK_AND_ASSIGN(driver::HostExecutor executor, ExecutorFor(rounding));
    ASSERT_OK_AND_ASSIGN(
        const std::vector<Array> actual,
        executor.Run(workload, *schedule::DeriveSchedule(workload, rounding), inputs));
    EXPECT_EQ(DescribeMismatch(actual[0], expected[0], 1e-6), "");
  }
}

// A depthwise convolution, or else one that mixes the channels.
Workload Window(DType data, int64_t window, int64_t stride, bool is_depthwise) {
  constexpr int64_t kSide = 7;
  constexpr int64_t kChannels = 20;
  const int64_t side = (kSide - 1) * stride + window;
  const int64_t mixed = is_depthwise ? 1 : kChannels;
  WorkloadBuilder builder;
  const TensorRef x = builder.Input(data, {side, side, kChannels});
  const TensorRef w = builder.ConstantInput(DType::kInt8, {kChannels, window, window, mixed});
  builder.Output(builder.Reduce(
      ExprKind::kAdd, {kSide, kSide, kChannels}, {window, window, mixed},
      [&](const Indices& i, const Indices& r) {
        return Cast(DType::kInt32,
                    x({i[0] * stride + r[0], i[1] * stride + r[1], is_depthwise ? i[2] : r[2]})) *
               Cast(DType::kInt32, w({i[2], r[0], r[1], r[2]}));
      }));
  return Canonicalize(std::move(builder).Finish());
}

void ExpectExactWith(const Workload& workload, int64_t algorithm, const std::string& step) {
  ASSERT_OK_AND_ASSIGN(const Target target, codegen::ResolveTarget("cascadelake", 2));
  ASSERT_OK_AND_ASSIGN(const schedule::Trace trace,
                       schedule::DeriveSchedule(workload, target, {{"algorithm0", algorithm}}));
  SCOPED_TRACE(ToString(workload) + ToString(trace));
  EXPECT_THAT(ToString(trace), HasSubstr(step));
  Random random(1);
  std::vector<Array> inputs;
  for (const auto& tensor : std::span(workload.tensors).first(2)) {
    Array& array = inputs.emplace_back(tensor.type, ToSizes(tensor.shape).values());
    for (int64_t i = 0; i < array.size(); ++i)
      array.SetInt(i, Lowest(tensor.type).int_value() + random.Below(256));
  }
  ASSERT_OK_AND_ASSIGN(const std::vector<Array> expected,
                       interpreter::InterpretWorkload(workload, inputs));
  ASSERT_OK_AND_ASSIGN(driver::HostExecutor executor, ExecutorFor(target));
  ASSERT_OK_AND_ASSIGN(const std::vector<Array> actual, executor.Run(workload, trace, inputs));
  EXPECT_EQ(DescribeMismatch(actual[0], expected[0]), "");
}

TEST(DotTest, AWordMayHoldTheTapsOfAWindow) {
  for (const DType data : {DType::kUInt8, DType::kInt8}) {
    for (const int64_t window : {2, 3, 5, 7}) {
      for (const int64_t stride : {1, 2})
        ExpectExactWith(Window(data, window, stride, /*is_depthwise=*/true), 1, "window_dot");
    }
  }
}

TEST(DotTest, WinogradIsExactWhereBytesHaveAnInstructionToo) {
  for (const int64_t size : {33, 44})
    ExpectExactWith(Window(DType::kUInt8, 3, 1, /*is_depthwise=*/false), size, "winograd");
}

TEST(DotTest, ATraceCannotForceAFormOnOtherTypes) {
  const Workload workload = Product(DType::kInt16, DType::kInt8, 8);
  for (const int64_t form : {0, 1, 5, 6, 257, -1}) {
    EXPECT_FALSE(schedule::Lower(workload, {.steps = {{"dot", {2, form}}}}).ok()) << form;
  }
  EXPECT_OK(schedule::Lower(workload, {.steps = {{"dot", {2, 4}}}}));
}

}  // namespace
}  // namespace hone
