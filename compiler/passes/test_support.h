// What the tests of the passes share.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/passes/kernel_graph.h"

namespace hone::passes {

// Parses `def @main(parameters) { body }`. "<2, 3>" stands for "Tensor[(2, 3), float32]".
// Parameters whose names start with "w" become random constants, and with "p" positive ones.
Function ParseWithWeights(std::string_view parameters, std::string_view body, uint64_t seed = 1);

// The operators of the calls, in order, with spaces between.
std::string Operators(const Function& function);

// An Evaluator.
absl::StatusOr<std::vector<Array>> EvaluateByInterpreter(const Workload& workload,
                                                         std::span<const Array> inputs);

// Interprets both on random inputs.
void ExpectSameResults(const Function& function, const Function& reference);

// Also fails if a call reads what none has written or writes what one has, or an output has gaps.
void ExpectSameResults(const KernelGraph& graph, const Function& reference);

// Optimises and fuses a function, and expects the same results after each step.
KernelGraph CompileAndCheck(const Function& function);

}  // namespace hone::passes
