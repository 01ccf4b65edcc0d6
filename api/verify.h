// Comparing a library, or a model that is compiled first, with expected outputs or a reference.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "api/options.h"

namespace hone::api {

struct VerifyOptions : RunningOptions {
  std::string expected;
  std::string source;  // --model, from which the library was compiled.
  std::string dump;
};

enum class ReferenceKind : uint8_t { kExpected, kInterpreter, kUnscheduled };

struct OutputCheck {
  std::string name;
  std::string mismatch;  // Empty if it matches.
  double relative_error = 0;
  double tolerance = 0;
  std::string run = {};  // The one in which it differed.
};

struct DivergentKernel {
  int call = 0;
  std::string name;
  std::string description;
  std::vector<std::string> nodes;
  std::string workload_key;
  bool from_record = false;
  std::string trace;
  int output = 0;
  std::string mismatch;
};

struct VerifyResult {
  std::string model;
  Target target;
  bool is_library = false;
  ReferenceKind reference = ReferenceKind::kExpected;
  std::vector<std::string> runs = {};  // The inputs of each.
  std::vector<OutputCheck> outputs = {};
  bool checked_kernels = false;  // That happens here, so not for a device of another kind.
  std::optional<DivergentKernel> divergence = std::nullopt;
  std::string dump = {};  // The file that was written, if any.

  bool Matches() const {
    return !divergence && std::ranges::all_of(outputs, [](const OutputCheck& output) {
      return output.mismatch.empty();
    });
  }
};

// A mismatch is a result, and no failure.
absl::StatusOr<VerifyResult> Verify(const VerifyOptions& options);

}  // namespace hone::api
