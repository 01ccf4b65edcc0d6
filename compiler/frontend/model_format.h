// Tells what kind of model a file holds from its first bytes.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"

namespace hone::frontend {

enum class ModelFormat : uint8_t { kOnnx, kRelayText, kPyTorch, kTflite };

// For any other file, the error says what it seems to be and how to get a model from it.
absl::StatusOr<ModelFormat> DetectModelFormat(std::string_view bytes);

bool IsGitLfsPointer(std::string_view bytes);

}  // namespace hone::frontend
