// The arrays that `hone run` feeds to a model.
#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/codegen/link_model.h"
#include "compiler/frontend/npz.h"
#include "compiler/tensor/array.h"

namespace hone {

// One of the `given` arrays for each input, in order. A single input may take an unnamed array.
absl::StatusOr<std::vector<Array>> MatchInputs(std::span<const ModelTensor> inputs,
                                               std::span<const NamedArray> given);

// The same arrays every time.
absl::StatusOr<std::vector<Array>> SeededInputs(std::span<const ModelTensor> inputs);

}  // namespace hone
