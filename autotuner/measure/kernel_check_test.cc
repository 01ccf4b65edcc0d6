// Faults that 0 and 1 would hide, planted by checking one workload's code against another's
// definition.
#include <functional>
#include <memory>

#include "autotuner/measure/kernel_measurer.h"
#include "compiler/codegen/resolve_target.h"
#include "compiler/tensor/builder.h"
#include "rpc/worker/worker_process.h"
#include "support/testing.h"

namespace hone::autotuner {
namespace {

using enum DType;
using Formula = std::function<Expr(const TensorRef& table, const Expr& a, const Expr& b)>;

Workload Elementwise(DType type, const Formula& formula) {
  WorkloadBuilder builder;
  const TensorRef table = builder.ConstantInput(kFloat32, {1000});
  const TensorRef a = builder.Input(type, {200});
  const TensorRef b = builder.Input(type, {200});
  builder.Output(
      builder.Compute({200}, [&](const Indices& i) { return formula(table, a(i), b(i)); }));
  return std::move(builder).Finish();
}

void ExpectToBeCaught(DType type, const Formula& right, const Formula& wrong) {
  const Target target = *codegen::ResolveTarget("host", 1);
  rpc::WorkerProcess worker({"autotuner/measure/test_worker"});
  const Workload definition = Elementwise(type, right);
  const Workload faulty = Elementwise(type, wrong);
  const std::unique_ptr<Measurer> measurer = MakeKernelMeasurer(definition, target, worker, {});
  EXPECT_OK(measurer->Check(*measurer->Build(schedule::Trace())));
  const absl::Status status =
      measurer->Check(*MakeKernelMeasurer(faulty, target, worker, {})->Build(schedule::Trace()));
  EXPECT_TRUE(absl::IsDataLoss(status)) << status;
}

TEST(KernelCheckTest, CatchesALostSign) {
  ExpectToBeCaught(
      kInt8, [](auto&, auto& a, auto& b) { return Cast(kInt32, a) * Cast(kInt32, b); },
      [](auto&, auto& a, auto& b) { return Cast(kInt32, Cast(kUInt8, a)) * Cast(kInt32, b); });
}

TEST(KernelCheckTest, CatchesASumThatWrapsAndShouldSaturate) {
  ExpectToBeCaught(
      kUInt8,
      [](auto&, auto& a, auto& b) {
        return Cast(kUInt8, Min(Cast(kInt32, a) + Cast(kInt32, b), 255));
      },
      [](auto&, auto& a, auto& b) { return a + b; });
}

TEST(KernelCheckTest, CatchesWideIntegersThatAreNarrowed) {
  ExpectToBeCaught(
      kInt64, [](auto&, auto& a, auto& b) { return a + b; },
      [](auto&, auto& a, auto& b) { return Cast(kInt64, Cast(kInt32, a + b)); });
}

TEST(KernelCheckTest, CatchesAFaultInTheMiddleOfAnAxis) {
  const auto inside = [](const Expr& index) { return Min(Max(index, 0), 999); };
  ExpectToBeCaught(
      kInt64, [&](auto& table, auto& a, auto&) { return table({inside(a)}); },
      [&](auto& table, auto& a, auto&) {
        return table({Select(And(Less(700, a), Less(a, 750)), 0, inside(a))});
      });
}

}  // namespace
}  // namespace hone::autotuner
