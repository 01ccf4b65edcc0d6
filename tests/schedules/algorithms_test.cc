// Strassen's algorithm, paired sums, Winograd's along one axis and sums in parts, against the
// definitions.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <ranges>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "compiler/codegen/resolve_target.h"
#include "compiler/driver/host_executor.h"
#include "compiler/interpreter/workload_interpreter.h"
#include "compiler/schedule/first_guess.h"
#include "compiler/schedule/rewrites/pairs.h"
#include "compiler/schedule/rewrites/strassen.h"
#include "compiler/schedule/rewrites/winograd_1d.h"
#include "compiler/schedule/space.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/canonicalize.h"
#include "support/status.h"
#include "support/testing.h"

namespace hone {
namespace {

using enum DType;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

std::vector<Array> RandomInputs(const Workload& workload, Random& random,
                                std::span<const int64_t> symbols = {}) {
  std::vector<Array> inputs;
  for (const int id : workload.Inputs()) {
    const Tensor& tensor = workload.tensors[id];
    inputs.push_back(RandomArray(tensor.type, {EvaluateExtent(tensor.Span(), symbols)}, random));
  }
  return inputs;
}

struct Algorithm {
  std::string primitive;
  int option = 0;
  int threads = 2;
  Random* random = nullptr;  // For the other decisions.
  const char* cpu = "";
  bool is_paired = false;

  absl::StatusOr<Array> Run(const Workload& workload, std::span<const Array> inputs,
                            std::span<const int64_t> symbols = {}) const {
    HONE_ASSIGN_OR_RETURN(Target target, codegen::ResolveTarget(cpu, threads));
    if (is_paired) target.cpu = "znver5";  // For the rules. The instructions stay this machine's.
    HONE_ASSIGN_OR_RETURN(driver::HostExecutor executor, driver::HostExecutor::Create(target));
    HONE_ASSIGN_OR_RETURN(
        const schedule::Trace trace,
        schedule::DeriveSchedule(
            workload, target, {{"algorithm0", option}, {"algorithm_pairs0", is_paired}}, random));
    const auto pairs = [](const schedule::Step& step) {
      return step.primitive.starts_with("pair");
    };
    if (trace.steps[0].primitive != primitive ||
        (option != 0 && trace.steps[0].arguments[1] != option) ||
        std::ranges::any_of(trace.steps, pairs) != is_paired)
      return InvalidError("the rules did not offer it: ", ToString(trace));
    HONE_ASSIGN_OR_RETURN(const std::vector<Array> outputs,
                          executor.Run(workload, trace, inputs, symbols));
    return outputs[0];
  }
};

// The output has the columns in heads, as attention takes them, and a bias of zeros or not.
struct Product {
  int64_t rows = 99, steps = 388, heads = 4, width = 97;

  int64_t columns() const { return heads * width; }

  Workload Build(bool constant_weights = true, bool is_open = false) const {
    WorkloadBuilder builder;
    const Expr height = is_open ? Symbol(builder.AddSymbol().id(), 1) * rows : Expr(rows);
    const TensorRef x = builder.Input(kFloat32, {height, steps});
    const TensorRef w = constant_weights ? builder.ConstantInput(kFloat32, {columns(), steps})
                                         : builder.Input(kFloat32, {columns(), steps});
    const TensorRef bias = builder.ConstantInput(kFloat32, {columns()});
    const TensorRef sums = builder.Reduce(
        ExprKind::kAdd, {height, columns()}, {steps},
        [&](const Indices& i, const Indices& r) { return x({i[0], r[0]}) * w({i[1], r[0]}); });
    builder.Output(builder.Compute({heads, height, width}, [&](const Indices& i) {
      return sums({i[1], i[0] * width + i[2]}) + bias({i[0] * width + i[2]});
    }));
    return Canonicalize(std::move(builder).Finish());
  }

  int64_t Place(int64_t row, int64_t column) const {
    return (column / width * rows + row) * width + column % width;
  }

  // In float64, by row and column.
  std::vector<double> Exact(std::span<const Array> inputs) const {
    const auto* x = reinterpret_cast<const float*>(inputs[0].data());
    const auto* w = reinterpret_cast<const float*>(inputs[1].data());
    std::vector<double> exact;
    for (int64_t i = 0; i < rows * columns(); ++i) {
      double sum = inputs[2].GetFloat(i % columns());
      for (int64_t k = 0; k < steps; ++k)
        sum += 1.0 * x[i / columns() * steps + k] * w[i % columns() * steps + k];
      exact.push_back(sum);
    }
    return exact;
  }
};

// The algorithms that add rows, columns or steps to others.
class MixingTest : public testing::TestWithParam<Algorithm> {
 protected:
  void Scale(int input, int64_t line, int64_t step, double factor) {
    Array& array = inputs_[input];
    array.SetFloat(line * product_.steps + step,
                   array.GetFloat(line * product_.steps + step) * factor);
  }

  // Each row and each column that is finite must be right by itself, however small it is.
  void ExpectEveryLineRight(Random* random = nullptr) {
    Algorithm algorithm = GetParam();
    algorithm.random = random;
    ASSERT_OK_AND_ASSIGN(const Array actual, algorithm.Run(workload_, inputs_, symbols_));
    const std::vector<double> exact = product_.Exact(inputs_);
    std::vector<std::pair<double, double>> squares(product_.rows + product_.columns());
    for (int64_t i = 0; i < std::ssize(exact); ++i) {
      const auto [row, column] = std::div(i, product_.columns());
      const double value = actual.GetFloat(product_.Place(row, column));
      ASSERT_EQ(std::isfinite(value), std::isfinite(exact[i])) << row << ", " << column;
      for (const int64_t line : {row, product_.rows + column}) {
        if (!std::isfinite(value)) continue;
        squares[line].first += std::pow(value - exact[i], 2);
        squares[line].second += std::pow(exact[i], 2);
      }
    }
    for (const auto& [error, norm] : squares) EXPECT_LE(std::sqrt(error), 1e-5 * std::sqrt(norm));
  }

  void ClearBias() {
    for (int64_t i = 0; i < inputs_[2].size(); ++i) inputs_[2].SetFloat(i, 0);
  }

  Random random_{1};
  Product product_;
  Workload workload_ = product_.Build();
  std::vector<int64_t> symbols_;
  std::vector<Array> inputs_ = RandomInputs(workload_, random_);
};

TEST_P(MixingTest, RandomSchedulesAreRight) {
  for (int draw = 0; draw < 3; ++draw) ExpectEveryLineRight(&random_);
}

TEST_P(MixingTest, RowsColumnsAndStepsMayHaveAnyScale) {
  ClearBias();
  const auto scales = [&](int64_t count, int digits) {
    std::vector<double> drawn;
    for (int64_t i = 0; i < count; ++i) drawn.push_back(std::pow(10, digits * (i % 3 - 1)));
    return drawn;
  };
  const auto rows = scales(product_.rows, 15);
  const auto columns = scales(product_.columns(), 8);
  const auto steps = scales(product_.steps, 6);
  for (int64_t k = 0; k < product_.steps; ++k) {
    for (int64_t i = 0; i < product_.rows; ++i) Scale(0, i, k, rows[i] * steps[k]);
    for (int64_t j = 0; j < product_.columns(); ++j) Scale(1, j, k, columns[j] / steps[k]);
  }
  ExpectEveryLineRight();
}

TEST_P(MixingTest, WhatIsZeroOrNotFiniteStaysInItsRowOrColumn) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  ClearBias();
  Scale(0, 4, 7, std::nan(""));
  Scale(0, 9, 300, kInfinity);
  Scale(0, product_.rows - 1, 0, -kInfinity);
  Scale(1, 11, 5, kInfinity);
  for (int64_t k = 0; k < product_.steps; ++k) {
    Scale(0, 20, k, 0);
    Scale(1, 30, k, 0);
    if (k != 50) Scale(0, 40, k, 0);
  }
  ExpectEveryLineRight();
}

// Products of two data would pile up here, and take the digits of the sum.
TEST_P(MixingTest, ALongSumOfPositiveDataLosesNoMoreThanAnother) {
  product_ = {.rows = 64, .steps = 6000, .width = 96};
  workload_ = product_.Build();
  inputs_ = RandomInputs(workload_, random_);
  for (int64_t i = 0; i < inputs_[0].size(); ++i) inputs_[0].SetFloat(i, random_.Uniform(1, 2));
  ASSERT_OK_AND_ASSIGN(const Array actual, GetParam().Run(workload_, inputs_));
  Array expected(kFloat32, actual.shape());
  for (int64_t i = 0; const double exact : product_.Exact(inputs_)) {
    expected.SetFloat(product_.Place(i / product_.columns(), i % product_.columns()), exact);
    ++i;
  }
  EXPECT_EQ(DescribeMismatch(actual, expected, 5e-6), "");
}

TEST_P(MixingTest, TheRowsMayBeAnyMultipleOfALargeNumber) {
  product_.rows = 65;
  workload_ = product_.Build(/*constant_weights=*/true, /*is_open=*/true);
  product_.rows *= 3;
  symbols_ = {3};
  inputs_ = RandomInputs(workload_, random_, symbols_);
  ExpectEveryLineRight();
  ExpectEveryLineRight(&random_);
}

INSTANTIATE_TEST_SUITE_P(
    Algorithms, MixingTest,
    testing::Values(Algorithm{"strassen", 1}, Algorithm{"strassen", 2},
                    Algorithm{.primitive = "pair", .is_paired = true},
                    Algorithm{.primitive = "paired_strassen", .option = 1, .is_paired = true},
                    Algorithm{.primitive = "paired_strassen", .option = 2, .is_paired = true}));

class StrassenOfBytesTest : public testing::TestWithParam<int> {};

// Every x86-64 processor can run this target, and it multiplies bytes in 16 bits.
TEST_P(StrassenOfBytesTest, IsExact) {
  Random random(1);
  WorkloadBuilder builder;
  const TensorRef x = builder.Input(kUInt8, {65, 388});
  const TensorRef w = builder.ConstantInput(kInt8, {388, 388});
  builder.Output(
      builder.Reduce(ExprKind::kAdd, {65, 388}, {388}, [&](const Indices& i, const Indices& r) {
        return Cast(kInt32, x({i[0], r[0]})) * Cast(kInt32, w({i[1], r[0]}));
      }));
  const Workload workload = Canonicalize(std::move(builder).Finish());
  std::vector<Array> inputs = RandomInputs(workload, random);
  for (Array& input : inputs) {
    const std::array extremes = {Lowest(input.type()).int_value(),
                                 Highest(input.type()).int_value()};
    for (int64_t i = 0; i < input.size(); ++i) input.SetInt(i, random.Pick(extremes));
  }
  ASSERT_OK_AND_ASSIGN(
      const Array actual,
      (Algorithm{"strassen", GetParam(), 2, nullptr, "x86-64"}.Run(workload, inputs)));
  for (int64_t i = 0; i < actual.size(); i += 7) {
    int64_t sum = 0;
    for (int64_t k = 0; k < 388; ++k)
      sum += inputs[0].GetInt(i / 388 * 388 + k) * inputs[1].GetInt(i % 388 * 388 + k);
    ASSERT_EQ(actual.GetInt(i), sum) << i;
  }
}

INSTANTIATE_TEST_SUITE_P(Levels, StrassenOfBytesTest, testing::Values(1, 2));

TEST(StrassenLevelsTest, NeedLargeEvenProductsOfWeights) {
  const auto levels = [](const Workload& workload) {
    return schedule::StrassenLevels(workload, 0);
  };
  EXPECT_THAT(levels(Product{}.Build()), ElementsAre(1, 2));
  EXPECT_THAT(levels(Product{.steps = 386}.Build()), ElementsAre(1));
  EXPECT_THAT(levels(Product{.heads = 5}.Build()), IsEmpty());
  EXPECT_THAT(levels(Product{.rows = 8}.Build()), IsEmpty());
  EXPECT_THAT(levels(Product{}.Build(/*constant_weights=*/false)), IsEmpty());
}

Workload Convolution(int64_t stride, int64_t channels) {
  constexpr int64_t kSide = 9;
  constexpr int64_t kFilters = 100;
  WorkloadBuilder builder;
  const TensorRef x =
      builder.Pad(builder.Input(kFloat32, {2, kSide * stride, kSide * stride, channels}),
                  {0, 1, 1, 0}, {0, 1, 1, 0}, Constant(kFloat32, 0));
  const TensorRef w = builder.ConstantInput(kFloat32, {kFilters, channels, 3, 3});
  builder.Output(
      builder.Reduce(ExprKind::kAdd, {2, kSide, kSide, kFilters}, {3, 3, channels},
                     [&](const Indices& i, const Indices& r) {
                       return x({i[0], i[1] * stride + r[0], i[2] * stride + r[1], r[2]}) *
                              w({i[3], r[2], r[0], r[1]});
                     }));
  return Canonicalize(std::move(builder).Finish());
}

TEST(PairsTest, ServeWindowsAndWinogradsProductsWithAnyRestOfSteps) {
  Random random(1);
  for (const int64_t channels : {48, 49, 50}) {
    const Workload workload = Convolution(/*stride=*/channels % 2 + 1, channels);
    const std::vector<Array> inputs = RandomInputs(workload, random);
    ASSERT_OK_AND_ASSIGN(const std::vector<Array> expected,
                         interpreter::InterpretWorkload(workload, inputs));
    for (const auto& [primitive, size] : {std::pair("pair", 0), std::pair("winograd", 22)}) {
      ASSERT_OK_AND_ASSIGN(
          const Array actual,
          (Algorithm{primitive, size, 2, &random, "", /*is_paired=*/true}.Run(workload, inputs)));
      EXPECT_EQ(DescribeMismatch(actual, expected[0], 2e-6), "") << primitive << " " << channels;
    }
  }
}

TEST(PairsTest, NeedEnoughRowsStepsAndColumnsOfWeights) {
  EXPECT_TRUE(schedule::CanPair(Product{}.Build(), 0));
  EXPECT_FALSE(schedule::CanPair(Product{.rows = 4}.Build(), 0));
  EXPECT_FALSE(schedule::CanPair(Product{.steps = 20}.Build(), 0));
  EXPECT_FALSE(schedule::CanPair(Product{.width = 8}.Build(), 0));
  EXPECT_FALSE(schedule::CanPair(Product{}.Build(/*constant_weights=*/false), 0));
}

TEST(PairsTest, AreGuessedWhereTheyAreKnownToGainAndTriedWhereTheyMay) {
  // The place of the first paired schedule among the guesses, or -1.
  const auto place = [](const char* cpu) {
    const Target target = *codegen::DescribeTarget(cpu, codegen::ResolveTarget(cpu)->features, 2);
    const auto guesses =
        *schedule::GuessSchedules(Product{.rows = 256, .steps = 768, .width = 384}.Build(), target);
    const auto found = std::ranges::find_if(guesses, [](const schedule::Trace& trace) {
      return trace.steps[0].primitive.starts_with("pair");
    });
    return found == guesses.end() ? -1 : found - guesses.begin();
  };
  EXPECT_EQ(place("znver5"), 0);
  EXPECT_GT(place("znver3"), 0);
  EXPECT_EQ(place("icelake-server"), -1);
}

struct LineConvolution {
  int64_t window = 3, stride = 1, dilation = 1, groups = 1, channels = 17;
  bool is_open = false;
  bool is_causal = false;

  static constexpr int64_t kLength = 23;

  Workload Build() const {
    WorkloadBuilder builder;
    const Expr length = is_open ? builder.AddSymbol() : kLength;
    const int64_t border = (window - 1) * dilation;
    const int64_t after = is_causal ? 0 : border / 2;
    const TensorRef x =
        builder.Pad(builder.Input(kFloat32, {2, length * stride, groups, channels}),
                    {0, border - after, 0, 0}, {0, after, 0, 0}, Constant(kFloat32, 0));
    const TensorRef w = builder.ConstantInput(kFloat32, {groups, channels, channels, window});
    builder.Output(builder.Reduce(ExprKind::kAdd, {2, length, groups, channels}, {window, channels},
                                  [&](const Indices& i, const Indices& r) {
                                    return x({i[0], i[1] * stride + r[0] * dilation, i[2], r[1]}) *
                                           w({i[2], i[3], r[1], r[0]});
                                  }));
    return Canonicalize(std::move(builder).Finish());
  }
};

std::vector<int> SizesOf(const Workload& workload) {
  const auto product = std::ranges::find_if(workload.stages, &Stage::IsReduction);
  return schedule::LineTileSizes(workload, static_cast<int>(product - workload.stages.begin()));
}

class WinogradLineTest : public testing::TestWithParam<LineConvolution> {};

TEST_P(WinogradLineTest, EverySizeStaysFarWithinTheTolerance) {
  Random random(1);
  const Workload workload = GetParam().Build();
  const std::vector<int64_t> symbols(workload.symbol_count, LineConvolution::kLength);
  const std::vector<Array> inputs = RandomInputs(workload, random, symbols);
  ASSERT_OK_AND_ASSIGN(const std::vector<Array> expected,
                       interpreter::InterpretWorkload(workload, inputs, symbols));
  ASSERT_FALSE(SizesOf(workload).empty());
  for (const int size : SizesOf(workload) | std::views::reverse | std::views::take(2)) {
    ASSERT_OK_AND_ASSIGN(const Array actual, (Algorithm{"winograd_line", size, 2, &random}.Run(
                                                 workload, inputs, symbols)));
    EXPECT_EQ(DescribeMismatch(actual, expected[0], 2e-6), "") << "tiles of " << size;
  }
}

INSTANTIATE_TEST_SUITE_P(Windows, WinogradLineTest,
                         testing::Values(LineConvolution{}, LineConvolution{.stride = 2},
                                         LineConvolution{.window = 5, .is_open = true},
                                         LineConvolution{
                                             .window = 7, .dilation = 3, .is_open = true},
                                         LineConvolution{.window = 11, .dilation = 5},
                                         LineConvolution{.window = 16, .stride = 2},
                                         LineConvolution{.window = 32, .groups = 2}));

TEST(WinogradLineSizesTest, ACausalWindowHasNone) {
  EXPECT_THAT(SizesOf(LineConvolution{.is_causal = true}.Build()), IsEmpty());
}

TEST(WinogradLineSizesTest, LongSumsHaveOnlyTheMoreAccurateTiles) {
  EXPECT_THAT(SizesOf(LineConvolution{.window = 5, .channels = 128}.Build()), ElementsAre(2, 3, 4));
  EXPECT_THAT(SizesOf(LineConvolution{.window = 5, .channels = 129}.Build()), ElementsAre(2));
}

TEST(SplitSumTest, PartsOfAnyLengthGiveTheWhole) {
  using enum ExprKind;
  Random random(1);
  for (const ExprKind combine : {kAdd, kMax}) {
    for (const bool is_open : {false, true}) {
      WorkloadBuilder builder;
      const Expr length = is_open ? Symbol(builder.AddSymbol().id(), 1 << 16) : Expr(50'001);
      const TensorRef x = builder.Input(kFloat32, {3, length});
      builder.Output(
          builder.Reduce(combine, {3}, {length}, [&](const Indices& i, const Indices& r) {
            return x({i[0], r[0]}) -
                   Constant(kFloat32, 9);  // So that a stray 0 would be the maximum.
          }));
      const Workload workload = Canonicalize(std::move(builder).Finish());
      const std::vector<int64_t> symbols(workload.symbol_count, 37);
      const std::vector<Array> inputs = RandomInputs(workload, random, symbols);
      ASSERT_OK_AND_ASSIGN(const std::vector<Array> expected,
                           interpreter::InterpretWorkload(workload, inputs, symbols));
      ASSERT_OK_AND_ASSIGN(const Array actual,
                           (Algorithm{"split_sum", 8, 16, &random}.Run(workload, inputs, symbols)));
      EXPECT_EQ(DescribeMismatch(actual, expected[0]), "");
    }
  }
}

TEST(SplitSumTest, ThreadsShareTheStepsOfOneRow) {
  Random random(1);
  const Workload workload = Product{.rows = 1, .steps = 2048, .heads = 1, .width = 100}.Build();
  const std::vector<Array> inputs = RandomInputs(workload, random);
  ASSERT_OK_AND_ASSIGN(const std::vector<Array> expected,
                       interpreter::InterpretWorkload(workload, inputs));
  ASSERT_OK_AND_ASSIGN(const Array actual, (Algorithm{"split_sum", 16, 64}.Run(workload, inputs)));
  EXPECT_EQ(DescribeMismatch(actual, expected[0]), "");
}

}  // namespace
}  // namespace hone
