#include "compiler/driver/verify/reference.h"

#include <cmath>
#include <cstdint>

#include "compiler/driver/workload_size.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/interpreter/workload_interpreter.h"
#include "compiler/schedule/trace.h"
#include "compiler/tensor/tolerance.h"
#include "support/status.h"

namespace hone::driver {
namespace {

bool ShouldInterpret(const Workload& workload) {
  constexpr double kMaxPoints = 1 << 20;
  // A longer chain of float32 additions may itself break the tolerance. The interpreter has
  // doubles.
  constexpr double kMaxCompiledReduction = 1 << 16;
  for (const Stage& stage : workload.stages) {
    double steps = 1;
    for (const Expr& extent : std::span(stage.extents).subspan(stage.rank)) {
      steps *= static_cast<double>(EvaluateExtent(extent));
    }
    if (steps > kMaxCompiledReduction) return true;
  }
  return CountPoints(workload) <= kMaxPoints;
}

}  // namespace

absl::StatusOr<Reference> Reference::Create() {
  HONE_ASSIGN_OR_RETURN(HostExecutor executor, HostExecutor::Create());
  return Reference(std::move(executor));
}

absl::StatusOr<std::vector<Array>> Reference::Run(const Module& module,
                                                  std::span<const Array> inputs) {
  return interpreter::Interpret(module, inputs,
                                [&](const Workload& workload, std::span<const Array> operands) {
                                  return Run(workload, operands);
                                });
}

absl::StatusOr<std::vector<Array>> Reference::Run(const Workload& workload,
                                                  std::span<const Array> inputs) {
  if (ShouldInterpret(workload)) return interpreter::InterpretWorkload(workload, inputs);
  used_compiled_code_ = true;
  return executor_.Run(workload, schedule::Trace(), inputs);
}

Comparison Compare(const Array& actual, const Array& expected, Tolerance least) {
  if (actual.shape() != expected.shape()) return {DescribeMismatch(actual, expected), HUGE_VAL};
  double squared_error = 0;
  double squared_norm = 0;
  for (int64_t i = 0, size = actual.size(); i < size; ++i) {
    const double wanted = expected.GetFloat(i);
    const double error = actual.GetFloat(i) - wanted;
    if (!std::isfinite(error)) continue;
    squared_error += error * error;
    squared_norm += wanted * wanted;
  }
  return {.mismatch = DescribeMismatch(
              actual, expected,
              {std::max(ToleranceOfType(expected.type()), least.relative), least.is_quantized}),
          .relative_error = squared_error == 0 ? 0 : std::sqrt(squared_error / squared_norm)};
}

}  // namespace hone::driver
