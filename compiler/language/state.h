// Turns pairs of an output and an input into tensors that a context keeps between runs.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/tensor/control_flow.h"

namespace hone::language {

// If the caller sets it, an output that has a row for each new token has only so many last rows.
inline constexpr std::string_view kLastRowsInput = "hone_last_rows";

struct StateOptions {
  std::vector<std::string> pairs;  // Each is "OUTPUT=INPUT". Both may have one `*`.
  int64_t context_length = 0;      // The most that a state may grow to, or 0.
};

struct StatePair {
  int output;
  int input;
};

absl::StatusOr<std::vector<StatePair>> MatchStatePairs(const Function& main,
                                                       const StateOptions& options);

struct StatefulModule {
  Module module;  // The states are @main's last parameters and its last results.
  std::vector<KeptTensor> states;
};

// A state that grows gets its growing axis first, so that new rows go at the end of its memory.
absl::StatusOr<StatefulModule> KeepState(Module module, const StateOptions& options);

}  // namespace hone::language
