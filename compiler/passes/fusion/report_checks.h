#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/passes/kernel_graph.h"

namespace hone::passes {

struct ReportingFunction {
  Function function;  // Its results are the original's, and then a report for each check.
  std::vector<RunCheck> checks;
};

// Turns each demand of a call (ops/checks.h) into a `range_report`, unless bounds show that it
// holds.
absl::StatusOr<ReportingFunction> ReportChecks(const Function& function);

}  // namespace hone::passes
