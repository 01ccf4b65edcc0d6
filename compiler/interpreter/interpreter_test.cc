#include "compiler/interpreter/interpreter.h"

#include <cmath>
#include <utility>

#include "compiler/graph/text/parser.h"
#include "compiler/interpreter/workload_interpreter.h"
#include "compiler/ops/ops.h"
#include "support/testing.h"

namespace hone::interpreter {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Array Int32s(Shape shape, const Ints& values) {
  return Array::FromInts(DType::kInt32, std::move(shape), values);
}

// The operands go through memory, so that nothing folds.
Array Evaluate(const Array& a, const Array& b, absl::FunctionRef<Expr(Expr, Expr)> formula) {
  WorkloadBuilder builder;
  const TensorRef x = builder.Input(a.type(), {a.size()});
  const TensorRef y = builder.Input(b.type(), {b.size()});
  builder.Output(builder.Compute(x.shape, [&](const Indices& i) { return formula(x(i), y(i)); }));
  return InterpretWorkload(builder.workload(), std::vector{a, b}).value()[0];
}

TEST(InterpretWorkloadTest, HonoursStridesAndSymbols) {
  WorkloadBuilder builder;
  const Expr rows = builder.AddSymbol();
  const TensorRef x = builder.Input(DType::kInt32, {rows, 2}, {1, 3});
  const TensorRef sum =
      builder.Reduce(ExprKind::kAdd, {rows}, {2},
                     [&](const Indices& i, const Indices& r) { return x({i[0], r[0]}); });
  builder.Output(sum);
  builder.Output(sum, {2});
  const std::vector inputs = {Int32s({5}, {1, 2, 99, 10, 20})};
  ASSERT_OK_AND_ASSIGN(const auto outputs, InterpretWorkload(builder.workload(), inputs, Ints{2}));
  EXPECT_THAT(outputs, ElementsAre(Int32s({2}, {11, 22}), Int32s({3}, {11, 0, 22})));
  EXPECT_THAT(InterpretWorkload(builder.workload(), inputs, Ints{3}).status().message(),
              HasSubstr("5 elements, but needs 6"));
}

TEST(InterpretWorkloadTest, AReadOutOfBoundsIsAnError) {
  WorkloadBuilder builder;
  const TensorRef x = builder.Input(DType::kInt32, {2, 2});
  builder.Output(builder.Compute({2}, [&](const Indices& i) { return x({0, i[0] + 1}); }));
  EXPECT_THAT(InterpretWorkload(builder.workload(), std::vector{Int32s({4}, {1, 2, 3, 4})})
                  .status()
                  .message(),
              HasSubstr("index 2 on axis 1 of extent 2"));
}

TEST(InterpretWorkloadTest, IntegerDivisionNeverTraps) {
  const Array a = Array::FromInts(DType::kInt64, {3}, Ints{INT64_MIN, 7, -7});
  const Array b = Array::FromInts(DType::kInt64, {3}, Ints{-1, 0, 2});
  EXPECT_EQ(Evaluate(a, b, FloorDiv), Array::FromInts(DType::kInt64, {3}, Ints{INT64_MIN, 0, -4}));
  EXPECT_EQ(Evaluate(a, b, FloorMod), Array::FromInts(DType::kInt64, {3}, Ints{0, 0, 1}));
}

TEST(InterpretWorkloadTest, CastsSaturateAndRound) {
  const Array x =
      Array::FromFloats(DType::kFloat32, {4}, std::vector<double>{NAN, 1e20, -1e20, 2049});
  EXPECT_EQ(Evaluate(x, x, [](const Expr& a, const Expr&) { return Cast(DType::kInt32, a); }),
            Int32s({4}, {0, INT32_MAX, INT32_MIN, 2049}));
  const Array rounded = Evaluate(x, x, [](const Expr& a, const Expr&) {
    return Cast(DType::kFloat32, Cast(DType::kFloat16, a));
  });
  EXPECT_TRUE(std::isinf(rounded.GetFloat(1)));
  EXPECT_EQ(rounded.GetFloat(3), 2048);
}

TEST(InterpretTest, FlattensTuplesAndChecksInputs) {
  ASSERT_OK_AND_ASSIGN(const Module module, ParseModule(R"(def @main(%x: int32) {
      let %t = ((%x, %x + 1), (), (%x * %x, 7));
      (%t.2, %t.0.1) })",
                                                        ops::CheckCall));
  ASSERT_OK_AND_ASSIGN(const auto outputs, Interpret(module, std::vector{Int32s({}, {3})}));
  EXPECT_THAT(outputs, ElementsAre(Int32s({}, {9}), Int32s({}, {7}), Int32s({}, {4})));
  EXPECT_THAT(Interpret(module, std::vector{Int32s({1}, {3})}).status().message(),
              HasSubstr("input 'x' must be int32"));
}

TEST(InterpretTest, RefusesAHugeTensor) {
  const CallNode call{Op::kOnes, {{"shape", Ints{1 << 20, 1 << 20}}, {"dtype", DType::kInt8}}};
  EXPECT_THAT(InterpretCall(call, {}).status().message(), HasSubstr("16 GiB"));
}

}  // namespace
}  // namespace hone::interpreter
