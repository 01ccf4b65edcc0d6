// The samples that `hone quantize` calibrates on.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/codegen/link/model.h"
#include "compiler/quantize/quantizer.h"

namespace hone::api {

// The file itself, or a folder's .npz and .npy files in the order of their names.
absl::StatusOr<std::vector<std::string>> ListSampleFiles(const std::string& path);

// Each array has a leading axis of samples, beside or in the place of its input's batch. Fails
// unless there is a sample, and all fit the inputs and are finite.
absl::StatusOr<std::vector<quantize::Sample>> ReadSamples(
    std::span<const std::string> files, std::span<const codegen::ModelTensor> inputs);

}  // namespace hone::api
