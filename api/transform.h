// Applying passes to a whole program.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "api/options.h"

namespace hone::api {

enum class LanguagePass : uint8_t {
  kNormalForm,
  kDeadCode,
  kPartialEvaluation,
  kGradient,
  kPartition,
  kPartitionFullyIntegral,
  kOptimize
};

struct TransformOptions : CommonOptions {
  std::vector<LanguagePass> passes;
  bool lists_weights = true;  // An output always has them.
};

// Writes the output, or without one gives the Relay text.
absl::StatusOr<std::string> Transform(const TransformOptions& options);

}  // namespace hone::api
