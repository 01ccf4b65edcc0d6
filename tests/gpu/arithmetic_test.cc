// Every operation and conversion of every type, on awkward values, as C against the interpreter.
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "compiler/codegen/gpu/gpu_target.h"
#include "compiler/driver/compile_kernel.h"
#include "compiler/interpreter/workload_interpreter.h"
#include "compiler/schedule/gpu/gpu_space.h"
#include "compiler/tensor/builder.h"
#include "support/testing.h"
#include "tests/gpu/gpu_tools.h"
#include "tests/gpu/opencl_runner.h"

namespace hone {
namespace {

using enum ExprKind;

constexpr int64_t kValues = 12;

std::vector<DType> AllTypes() {
  std::vector<DType> types;
  for (int i = 0; i <= static_cast<int>(DType::kFloat64); ++i)
    types.push_back(static_cast<DType>(i));
  return types;
}

Array AwkwardValues(DType type) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (IsFloat(type)) {
    return Array::FromFloats(type, {kValues},
                             std::vector{0.0, 1.0, -1.0, 2.5, -3.5, 0.3, 7.0, 300.0, -4e4,
                                         kInfinity, -kInfinity, std::nan("")});
  }
  return Array::FromInts(type, {kValues},
                         std::vector<int64_t>{0, 1, -1, 2, -2, 7, -7, 33, 100, -100,
                                              Lowest(type).int_value(), Highest(type).int_value()});
}

std::vector<Expr> Operations(const Expr& a, const Expr& b) {
  const DType type = a.type();
  std::vector<ExprKind> unary = {kNot};
  std::vector<ExprKind> binary = {kMin, kMax, kLess, kLessEqual, kEqual, kNotEqual};
  if (IsFloat(type)) {
    unary = {kNeg, kAbs, kFloor, kCeil, kRoundEven, kSqrt, kExp, kLog, kErf, kTanh, kSigmoid};
    binary.insert(binary.end(), {kAdd, kSub, kMul, kDiv, kPow});
  } else {
    binary.insert(binary.end(), {kAnd, kOr, kXor});
  }
  if (!IsFloat(type) && type != DType::kBool) {
    unary.insert(unary.end(), {kNeg, kAbs});
    binary.insert(binary.end(),
                  {kAdd, kSub, kMul, kDiv, kRem, kFloorDiv, kFloorMod, kShiftLeft, kShiftRight});
  }
  std::vector<Expr> results = {Select(Less(a, b), Highest(type), Lowest(type))};
  for (const ExprKind kind : unary) results.push_back(Unary(kind, a));
  for (const ExprKind kind : binary) results.push_back(Binary(kind, a, b));
  for (const DType other : AllTypes()) results.push_back(Cast(other, a));
  return results;
}

// One stage with many results, so that it is one function to compile.
Workload AllOperations(DType type) {
  WorkloadBuilder builder;
  const TensorRef x = builder.Input(type, {kValues});
  std::vector<Expr> zeros;
  for (const Expr& result : Operations(x({0}), x({1}))) zeros.push_back(Constant(result.type(), 0));
  for (const TensorRef& result : builder.Fold({kValues, kValues}, {1}, zeros,
                                              [&](const Indices& i, const Indices&, const auto&) {
                                                return Operations(x({i[0]}), x({i[1]}));
                                              })) {
    builder.Output(result);
  }
  return std::move(builder).Finish();
}

bool AreClose(const Array& actual, const Array& expected, int64_t at) {
  if (!IsFloat(expected.type())) return actual.GetInt(at) == expected.GetInt(at);
  const double wanted = expected.GetFloat(at);
  const double got = actual.GetFloat(at);
  if (std::isnan(wanted)) return std::isnan(got);
  const double tolerance = ByteWidth(expected.type()) == 2 ? 8e-3 : 1e-5;
  return got == wanted ||
         (std::isfinite(wanted) && std::abs(got - wanted) <= tolerance * std::abs(wanted) + 1e-37);
}

class GpuArithmetic : public testing::TestWithParam<DType> {};

TEST_P(GpuArithmetic, MatchesTheInterpreterAndCompilesForCuda) {
  const Workload workload = AllOperations(GetParam());
  const std::vector<Array> inputs = {AwkwardValues(GetParam())};
  ASSERT_OK_AND_ASSIGN(const Target target,
                       codegen::MakeGpuTarget({.architecture = 75}, Architecture::kAmd64));
  const schedule::Trace trace = schedule::TrivialGpuSchedule(workload);
  UseGpuTools();
  EXPECT_OK(driver::CompileKernel(workload, trace, target));
  ASSERT_OK_AND_ASSIGN(const std::vector<Array> expected,
                       interpreter::InterpretWorkload(workload, inputs));
  ASSERT_OK_AND_ASSIGN(const std::vector<Array> actual,
                       RunOnOpenCl({workload, {}, inputs}, trace, target));
  for (size_t i = 0; i < expected.size(); ++i) {
    for (int64_t at = 0; at < kValues * kValues; ++at) {
      if (AreClose(actual[i], expected[i], at)) continue;
      ADD_FAILURE() << ToString(workload.stages[0].values[i]) << " of "
                    << inputs[0].GetFloat(at / kValues) << " and "
                    << inputs[0].GetFloat(at % kValues) << " is " << actual[i].GetFloat(at)
                    << ", not " << expected[i].GetFloat(at);
      break;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Types, GpuArithmetic, testing::ValuesIn(AllTypes()),
                         [](const auto& test) { return std::string(DTypeName(test.param)); });

}  // namespace
}  // namespace hone
