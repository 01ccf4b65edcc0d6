#include "autotuner/database/record.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "support/sha256.h"

namespace hone::autotuner {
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

const Record* Selection::Choose(bool tuned, const std::set<std::string>& failed_traces) const {
  for (const Record* record : {tuned ? &best : &first_guess, tuned ? &first_guess : &best}) {
    if (!failed_traces.contains(record->trace)) return record;
  }
  return nullptr;
}

void KeepComparable(const Record& first_guess, std::vector<Record>& records) {
  std::set<int64_t> comparable;
  for (const Record& record : records) {
    if (record.incumbent ? comparable.contains(*record.incumbent)
                         : record.trace == first_guess.trace) {
      comparable.insert(record.id);
    }
  }
  std::erase_if(records, [&](const Record& record) {
    return record.id < first_guess.id ||
           !(comparable.contains(record.id) || IsFailure(record.outcome));
  });
}

std::string NetworkKey(std::span<const std::string> call_keys) {
  return Sha256(absl::StrCat("network 1\n", absl::StrJoin(call_keys, "\n")));
}

}  // namespace hone::autotuner
