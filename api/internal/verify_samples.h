// The seeded inputs on which `verify` compares a compiled model with its reference.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/codegen/link/model.h"
#include "compiler/driver/verify/input_ranges.h"

namespace hone::api {

struct VerifySample {
  std::string label;  // Such as "x:[3,7], wide integers".
  std::vector<Array> inputs;
  std::vector<Array> expected;
  std::vector<bool> is_ignored = {};  // By output, if not empty: the inputs made it overflow.
};

using RunReference = absl::FunctionRef<absl::StatusOr<std::vector<Array>>(std::span<const Array>)>;

// Tries open sizes at `typical` and at several others, and each size on several kinds of values.
// Sizes that the reference refuses are left out, and it is an error if that leaves none.
absl::Status ForEachSample(std::span<const codegen::ModelTensor> inputs,
                           std::span<const driver::InputRanges> ranges,
                           std::span<const std::vector<Shape>> typical, RunReference reference,
                           absl::FunctionRef<absl::Status(const VerifySample&)> check);

}  // namespace hone::api
