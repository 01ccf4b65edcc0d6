// Winograd's algorithm against the interpreter's direct convolution.
#include "compiler/schedule/rewrites/winograd.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "compiler/codegen/resolve_target.h"
#include "compiler/driver/host_executor.h"
#include "compiler/interpreter/workload_interpreter.h"
#include "compiler/schedule/space.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/canonicalize.h"
#include "support/testing.h"
#include "tests/schedules/random_workload.h"

namespace hone {
namespace {

using enum DType;
using ::testing::Contains;
using ::testing::ElementsAre;

struct Convolution {
  DType data = kFloat32;
  DType weights = kFloat32;
  int64_t window = 3, stride = 1, dilation = 1;
  int64_t height = 11, width = 7, channels = 32, filters = 16;

  Workload Build() const {
    const auto input = [&](int64_t output) {
      return (output - 1) * stride + (window - 1) * dilation + 1;
    };
    const DType sums = IsFloat(data) ? kFloat32 : kInt32;
    WorkloadBuilder builder;
    const TensorRef x = builder.Input(data, {input(height), input(width), channels});
    const TensorRef w = builder.ConstantInput(weights, {filters, channels, window, window});
    builder.Output(builder.Reduce(
        ExprKind::kAdd, {height, width, filters}, {window, window, channels},
        [&](const Indices& i, const Indices& r) {
          const auto tap = [&](int d) { return i[d] * stride + r[d] * dilation; };
          return Cast(sums, x({tap(0), tap(1), r[2]})) * Cast(sums, w({i[2], r[2], r[0], r[1]}));
        }));
    return Canonicalize(std::move(builder).Finish());
  }
};

// Every x86-64 processor can run this target, and it multiplies bytes in 16 bits.
constexpr const char* kWithoutByteDots = "x86-64";

template <typename MakeInput>
void ExpectEverySizeMatches(const Workload& workload, const char* target_name, double tolerance,
                            MakeInput make_input) {
  std::vector<Array> inputs;
  for (const int input : workload.Inputs()) {
    const Tensor& tensor = workload.tensors[input];
    inputs.push_back(make_input(tensor.type, EvaluateExtent(tensor.Span())));
  }
  ASSERT_OK_AND_ASSIGN(const std::vector<Array> expected,
                       interpreter::InterpretWorkload(workload, inputs));
  ASSERT_OK_AND_ASSIGN(const Target target, codegen::ResolveTarget(target_name, 2));
  ASSERT_OK_AND_ASSIGN(driver::HostExecutor executor, driver::HostExecutor::Create(target));
  for (const int size : schedule::WinogradSizes(workload, 0)) {
    ASSERT_OK_AND_ASSIGN(const schedule::Trace trace,
                         schedule::DeriveSchedule(workload, target, {{"algorithm0", size}}));
    ASSERT_EQ(trace.steps[0].primitive, "winograd");
    ASSERT_OK_AND_ASSIGN(const std::vector<Array> actual, executor.Run(workload, trace, inputs));
    EXPECT_EQ(DescribeMismatch(actual[0], expected[0], tolerance), "") << "tiles of " << size;
  }
}

class WinogradTest : public testing::TestWithParam<std::pair<Convolution, int>> {
 protected:
  static Workload WithTypes(DType data, DType weights) {
    auto [convolution, largest_tile] = GetParam();
    convolution.data = data;
    convolution.weights = weights;
    const Workload workload = convolution.Build();
    EXPECT_THAT(schedule::WinogradSizes(workload, 0), Contains(largest_tile));
    return workload;
  }

  Random random_{1};
};

// Deep networks amplify a layer's error twentyfold, so passing at 1e-4 is not enough for one layer.
TEST_P(WinogradTest, FloatsStayFarWithinTheTolerance) {
  ExpectEverySizeMatches(WithTypes(kFloat32, kFloat32), "", 1e-6, [&](DType type, int64_t size) {
    return RandomArray(type, {size}, random_);
  });
}

// Extremes at random make the transforms as large as they get.
TEST_P(WinogradTest, BytesAreExact) {
  ExpectEverySizeMatches(
      WithTypes(kUInt8, kInt8), kWithoutByteDots, 0, [&](DType type, int64_t size) {
        Array array(type, {size});
        const std::array extremes = {Lowest(type).int_value(), Highest(type).int_value()};
        for (int64_t i = 0; i < size; ++i) array.SetInt(i, random_.Pick(extremes));
        return array;
      });
}

INSTANTIATE_TEST_SUITE_P(Windows, WinogradTest,
                         testing::Values(std::pair{Convolution{}, 44},
                                         std::pair{Convolution{.channels = 5}, 44},
                                         std::pair{Convolution{.stride = 2}, 33},
                                         std::pair{Convolution{.dilation = 2}, 44},
                                         std::pair{Convolution{.window = 5, .stride = 2}, 22}));

Workload OfBytes(DType weights, int64_t channels) {
  return Convolution{.data = kUInt8,
                     .weights = weights,
                     .height = 4,
                     .width = 4,
                     .channels = channels,
                     .filters = 2}
      .Build();
}

TEST(IntegerWinogradTest, TheLargestSumsThatASizeAllowsAreExact) {
  for (const auto& [channels, size] : {std::pair{114, 44}, std::pair{1827, 33}}) {
    const Workload workload = OfBytes(kInt8, channels);
    EXPECT_EQ(std::ranges::max(schedule::WinogradSizes(workload, 0)), size);
    EXPECT_LT(std::ranges::max(schedule::WinogradSizes(OfBytes(kInt8, channels + 1), 0)), size);
    ExpectEverySizeMatches(workload, kWithoutByteDots, 0, [](DType type, int64_t count) {
      Array array(type, {count});
      for (int64_t i = 0; i < count; ++i) array.SetInt(i, type == kUInt8 ? 255 : -128);
      return array;
    });
  }
}

TEST(IntegerWinogradTest, TransformedWeightsMustFit16Bits) {
  EXPECT_THAT(schedule::WinogradSizes(OfBytes(kUInt8, 8), 0), ElementsAre(12, 22, 33));
  EXPECT_THAT(schedule::WinogradSizes(OfBytes(kInt16, 8), 0), ElementsAre());
}

TEST(IntegerWinogradTest, TargetsThatMultiplyBytesWidenThemOnlyForLargeTiles) {
  const auto first_decision = [](const char* cpu) {
    return schedule::DeriveSchedule(OfBytes(kInt8, 8), *codegen::ResolveTarget(cpu, 2))
        ->decisions[0];
  };
  EXPECT_THAT(first_decision("cascadelake").options, testing::ElementsAre(0, 33, 44));
  EXPECT_EQ(first_decision("cortex-a76").name, "dot0");
}

}  // namespace
}  // namespace hone
