// Each row of the table of instructions, and its meaning, against the interpreter.
// `--gtest_random_seed=N` tries other seeds.
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "compiler/codegen/resolve_target.h"
#include "compiler/interpreter/workload_interpreter.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/space.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/canonicalize.h"
#include "compiler/tensor/dot_product.h"
#include "support/testing.h"
#include "tests/instructions/emulated_run.h"

namespace hone {
namespace {

using enum DotForm;

struct RowCase {
  DotForm form;
  const char* cpu;
  const char* mnemonic;
  bool has_fields = false;
};

constexpr auto kRowCases = std::to_array<RowCase>({
    {kNone, "neoverse-n1", "fmla\tv"},
    {kNone, "neoverse-v1", "fmla\tz"},
    {kUnsignedBySigned, "neoverse-v2", "sudot"},
    {kUnsignedBySigned, "neoverse-v1", "usdot\tz"},
    {kSigned, "neoverse-n1", "sdot"},
    {kSigned, "neoverse-v1", "sdot\tz"},
    {kSigned, "neoverse-n1", "sdot", true},
    {kUnsigned, "neoverse-n1", "udot"},
    {kUnsigned, "neoverse-v1", "udot\tz"},
    {kInt16, "x86-64", "pmaddwd"},
    {kBFloat16, "neoverse-v2", "bfdot"},
    {kBFloat16, "neoverse-v1", "bfdot\tz"},
    {kIntoHalves, "x86-64-v2", "pmaddubsw", true},
    {kFloat16, "neoverse-n1", "fmla\tv"},
    {kFloat16, "neoverse-v1", "fmla\tz"},
    {kUnsignedBySignedInPairs, "neoverse-v2", "usmmla"},
    {kUnsignedBySignedInPairs, "neoverse-v1", "usmmla\tz"},
    {kUnsignedBySignedInPairs, "neoverse-v2", "usmmla", true},
    {kUnsignedBySignedInPairs, "neoverse-v1", "usmmla\tz", true},
    {kSignedInPairs, "neoverse-v2", "smmla"},
    {kSignedInPairs, "neoverse-v1", "smmla\tz"},
    {kUnsignedInPairs, "neoverse-v2", "ummla"},
    {kUnsignedInPairs, "neoverse-v1", "ummla\tz"},
    {kBFloat16InPairs, "neoverse-v2", "bfmmla"},
    {kBFloat16InPairs, "neoverse-v1", "bfmmla\tz"},
    {kUnsignedBySignedInTiles, "sapphirerapids", "tdpb"},
    {kUnsignedBySignedInTiles, "sapphirerapids", "tdpbsud", true},
    {kBFloat16InTiles, "sapphirerapids", "tdpbf16ps"},
});

Target TargetOf(const RowCase& row) {
  Target target =
      row.cpu == std::string("sapphirerapids") ? AmxTarget() : *codegen::ResolveTarget(row.cpu, 2);
  if (row.form == kFloat16) return *codegen::WithPrecision(target, Precision::kFloat16);
  if (row.form != kNone && IsFloat(RowOf(row.form).sum))
    target.features.emplace_back(kBFloat16Feature);
  return target;
}

// Floats are small integers, which no format rounds, so their sums are exact too.
Array ExactArray(const Tensor& tensor, std::span<const int64_t> symbols, Random& random) {
  Array array(tensor.type, {EvaluateExtent(tensor.Span(), symbols)});
  for (int64_t i = 0; i < array.size(); ++i) {
    if (IsFloat(tensor.type)) {
      array.SetFloat(i, static_cast<double>(random.Below(7) - 3));
    } else {
      const int64_t any = WrapInteger(tensor.type, random.Below(1 << 16));
      array.SetInt(i, random.Pick(std::array{any, any, Lowest(tensor.type).int_value(),
                                             Highest(tensor.type).int_value()}));
    }
  }
  return array;
}

// A batch of products, or a convolution. Only one that `is_whole` is sure to fill the instruction.
WorkloadExample ExampleFor(const RowCase& row, bool is_whole, Random& random) {
  const auto size = [&](std::initializer_list<int64_t> sizes) {
    return is_whole ? *sizes.begin() : random.Pick(sizes);
  };
  const int64_t rows = size({32, 5, 19, 50});
  const int64_t columns = size({64, 7, 24, 43});
  if (row.has_fields) return BlockedProduct(random, rows, columns, 4);
  std::array types = {DType::kFloat32, DType::kFloat32};
  if (row.form != kNone && !IsFloat(RowOf(row.form).elements[0])) types = RowOf(row.form).elements;
  if (!is_whole && random.Chance(0.3)) std::swap(types[0], types[1]);
  const DType sum = IsFloat(types[0]) ? DType::kFloat32 : DType::kInt32;
  const int64_t depth = size({64, 32, 46, 96, 200});
  const int64_t taps = size({1, 1, 3});
  const int64_t stride = taps > 1 ? size({1, 2}) : 1;

  WorkloadExample example;
  WorkloadBuilder builder;
  if (size({0, 0, 1}) == 1) example.symbols = {rows};
  const Expr height = example.symbols.empty() ? Expr(rows) : builder.AddSymbol();
  const TensorRef x = builder.Input(types[0], {2, height * stride + (taps - 1), depth});
  const TensorRef w = size({1, 1, 0}) == 1 ? builder.ConstantInput(types[1], {columns, taps, depth})
                                           : builder.Input(types[1], {columns, taps, depth});
  const TensorRef sums = builder.Reduce(
      ExprKind::kAdd, {2, height, columns}, {taps, depth}, [&](const Indices& i, const Indices& r) {
        return Cast(sum, x({i[0], i[1] * stride + r[0], r[1]})) * Cast(sum, w({i[2], r[0], r[1]}));
      });
  builder.Output(size({0, 1}) == 0 ? sums : builder.Compute(sums.shape, [&](const Indices& i) {
    return Max(sums(i), -50);
  }));
  example.workload = std::move(builder).Finish();
  for (const int input : example.workload.Inputs())
    example.inputs.push_back(ExactArray(example.workload.tensors[input], example.symbols, random));
  return example;
}

class RowTest : public testing::TestWithParam<RowCase> {
 protected:
  // A draw may not be offered the form, or may make too much code.
  std::pair<WorkloadExample, schedule::Trace> Draw(bool is_whole) {
    const auto form = static_cast<int64_t>(GetParam().form);
    for (;;) {
      WorkloadExample example = ExampleFor(GetParam(), is_whole, random_);
      example.workload = Canonicalize(example.workload);
      const schedule::Trace trace = *schedule::DeriveSchedule(
          example.workload, target_, {{"dot0", form}}, is_whole ? nullptr : &random_);
      if (schedule::ChoicesOf(trace)["dot0"] == form &&
          schedule::Lower(example.workload, trace).ok())
        return {example, trace};
    }
  }

  static void ExpectRight(const WorkloadExample& example, const schedule::Trace& trace,
                          const Target& target) {
    SCOPED_TRACE(target.cpu + "\n" + ToString(example.workload) + ToString(trace));
    ASSERT_OK_AND_ASSIGN(
        const std::vector<Array> expected,
        interpreter::InterpretWorkload(example.workload, example.inputs, example.symbols));
    ASSERT_OK_AND_ASSIGN(const std::vector<Array> actual, RunEmulated(example, trace, target));
    EXPECT_EQ(DescribeMismatch(actual[0].Reshaped(expected[0].shape()), expected[0], 1e-5), "");
  }

  Random random_{static_cast<uint64_t>(GetParam().form) * 100 + GTEST_FLAG_GET(random_seed)};
  Target target_ = TargetOf(GetParam());
};

TEST_P(RowTest, TheInstructionAndItsMeaningGiveTheSame) {
  const auto [example, trace] = Draw(/*is_whole=*/true);
  EXPECT_THAT(AssemblyOf(example.workload, trace, target_),
              testing::HasSubstr(GetParam().mnemonic));
  ExpectRight(example, trace, target_);
  // With no features, each dot product is written out.
  ExpectRight(example, trace, Target{.cpu = "x86-64"});
}

TEST_P(RowTest, RandomSchedulesAreRight) {
  for (int draw = 0; draw < 4; ++draw) {
    const auto [example, trace] = Draw(/*is_whole=*/false);
    ExpectRight(example, trace, target_);
  }
}

INSTANTIATE_TEST_SUITE_P(Rows, RowTest, testing::ValuesIn(kRowCases));

TEST(RowsTest, EachIsTestedAndHasItsNumber) {
  for (int64_t number = 1; const DotRow& row : DotRows()) {
    EXPECT_EQ(row.form, DotFormNumbered(number++));
    EXPECT_GT(std::ranges::count(kRowCases, row.form, &RowCase::form), 0);
  }
}

// SVE takes another path through LLVM for every operation.
TEST(RowsTest, AnyWorkloadIsRightInWideVectors) {
  Random random(GTEST_FLAG_GET(random_seed));
  const Target target = *codegen::ResolveTarget("neoverse-v1", 2);
  for (int draw = 0; draw < 24; ++draw) {
    WorkloadExample example = (draw % 4 == 0 ? RandomIntegerExample : RandomExample)(random);
    example.workload = Canonicalize(example.workload);
    schedule::Trace trace = *schedule::DeriveSchedule(example.workload, target, {}, &random);
    if (!schedule::Lower(example.workload, trace).ok()) trace = {};
    SCOPED_TRACE(ToString(example.workload) + ToString(trace));
    ASSERT_OK_AND_ASSIGN(
        const std::vector<Array> expected,
        interpreter::InterpretWorkload(example.workload, example.inputs, example.symbols));
    ASSERT_OK_AND_ASSIGN(const std::vector<Array> actual, RunEmulated(example, trace, target));
    for (size_t i = 0; i < actual.size(); ++i)
      EXPECT_EQ(DescribeMismatch(actual[i].Reshaped(expected[i].shape()), expected[i]), "");
  }
}

}  // namespace
}  // namespace hone
