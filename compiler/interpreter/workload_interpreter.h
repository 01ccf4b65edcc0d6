#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/workload.h"

namespace hone::interpreter {

// Computes every stage, element by element, and returns the outputs in order.
//
// An input is any array of the right type with at least Tensor::Span() elements. A dense output
// comes back in its shape, and any other as a vector of Span() elements with zeros in the gaps.
// Floats are computed in double, and rounded where they are stored or cast. A read outside a tensor
// is an error.
absl::StatusOr<std::vector<Array>> InterpretWorkload(const Workload& workload,
                                                     std::span<const Array> inputs,
                                                     std::span<const int64_t> symbols = {});

}  // namespace hone::interpreter
