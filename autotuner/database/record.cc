#include "autotuner/database/record.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "support/sha256.h"

namespace hone {
namespace {

constexpr std::array<std::string_view, 6> kOutcomeNames = {"measured", "guessed", "compile_error",
                                                           "crash",    "timeout", "wrong_answer"};

}  // namespace

std::string_view OutcomeName(Outcome outcome) {
  return kOutcomeNames[static_cast<size_t>(outcome)];
}

std::optional<Outcome> ParseOutcome(std::string_view name) {
  const auto* found = std::ranges::find(kOutcomeNames, name);
  if (found == kOutcomeNames.end()) return std::nullopt;
  return static_cast<Outcome>(found - kOutcomeNames.begin());
}

std::string NetworkKey(std::span<const std::string> call_keys) {
  return Sha256(absl::StrCat("network 1\n", absl::StrJoin(call_keys, "\n")));
}

}  // namespace hone
