// The arrays that a model is fed, and those that it should give.
#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "api/options.h"
#include "compiler/codegen/link/model.h"
#include "compiler/frontend/arrays/npz.h"
#include "compiler/graph/graph.h"
#include "compiler/tensor/array.h"
#include "support/random_integers.h"

namespace hone::api {

// The arrays of -i, or none.
absl::StatusOr<std::vector<frontend::NamedArray>> ReadInputs(const RunningOptions& options);

std::vector<codegen::ModelTensor> InputsOf(const Module& module);

// A library's inputs, with the sizes that --input-shapes gives them.
absl::StatusOr<std::vector<codegen::ModelTensor>> WithShapes(
    std::vector<codegen::ModelTensor> inputs, const std::vector<frontend::NamedShape>& shapes);

// For each input, integers that the model accepts.
std::vector<IntegerRange> SeedsOf(const Module& module);

// Matches the arrays of -i, or without it makes seeded ones. A failure names the file.
absl::StatusOr<std::vector<Array>> ChooseInputs(const RunningOptions& options,
                                                std::span<const codegen::ModelTensor> inputs,
                                                std::span<const IntegerRange> seeds,
                                                std::span<const frontend::NamedArray> given);

// One of the `given` arrays for each input, in order. A single input may take an unnamed array.
absl::StatusOr<std::vector<Array>> MatchInputs(std::span<const codegen::ModelTensor> inputs,
                                               std::span<const frontend::NamedArray> given);

// The same for outputs, whose floats may be given in any precision.
absl::StatusOr<std::vector<Array>> MatchOutputs(std::span<const codegen::ModelTensor> outputs,
                                                std::span<const frontend::NamedArray> given);
// Those of --expect, matched so, or none. A failure names the file.
absl::StatusOr<std::vector<Array>> ReadExpected(const std::string& path,
                                                std::span<const codegen::ModelTensor> outputs);

// The same arrays every time. Floats lie in [least_float, 1), and integers that `seeds` has no
// range for are 0 or 1.
absl::StatusOr<std::vector<Array>> SeededInputs(std::span<const codegen::ModelTensor> inputs,
                                                std::span<const IntegerRange> seeds,
                                                double least_float = -1);

}  // namespace hone::api
