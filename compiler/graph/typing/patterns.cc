#include "compiler/graph/typing/patterns.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/strings/str_join.h"
#include "support/status.h"

namespace hone {
namespace {

using enum Pattern::Kind;

// Patterns for several values at once, with the first value's last.
using Row = std::vector<const Pattern*>;
using Witness = std::vector<Pattern>;

// Splits on the first column's constructors, and so on down (Maranget, 2007).
class Coverage {
 public:
  explicit Coverage(const ModuleIndex& index) : index_(index) {}

  bool gave_up() const { return steps_ > kMostSteps; }

  std::vector<Witness> Missing(const std::vector<Row>& rows, size_t width, int depth = 0) {
    steps_ += depth > kDeepest ? kMostSteps : 1 + static_cast<int64_t>(rows.size() * width);
    if (rows.empty()) return {Witness(width)};
    const auto matches_all = [](const Row& row) { return std::ranges::all_of(row, IsWild); };
    if (gave_up() || std::ranges::any_of(rows, matches_all)) return {};
    std::vector<Witness> missing;
    for (const Pattern& head : Heads(rows)) {
      const size_t arity = head.parts.size();
      for (Witness& witness : Missing(Specialize(rows, head), width - 1 + arity, depth + 1)) {
        Pattern whole = head;
        std::copy_n(witness.rbegin(), arity, whole.parts.begin());
        witness.resize(width - 1);
        witness.push_back(std::move(whole));
        missing.push_back(std::move(witness));
        if (missing.size() == kMostWitnesses) return missing;
      }
    }
    return missing;
  }

 private:
  // The problem is NP-hard.
  static constexpr int64_t kMostSteps = 20'000'000;
  static constexpr int kDeepest = 2000;
  static constexpr size_t kMostWitnesses = 10;

  static bool IsWild(const Pattern* pattern) { return pattern->kind <= kVariable; }

  // Patterns of wildcards that together cover the first column.
  std::vector<Pattern> Heads(const std::vector<Row>& rows) const {
    const auto row = std::ranges::find_if(rows, [](const Row& r) { return !IsWild(r.back()); });
    if (row == rows.end()) return {Pattern()};
    const Pattern& example = *row->back();
    if (example.kind == kTuple) return {{kTuple, "", std::vector<Pattern>(example.parts.size())}};
    std::vector<Pattern> heads;
    for (const auto& [name, fields] :
         index_.FindConstructor(example.constructor)->data->constructors) {
      heads.push_back({kConstructor, name, std::vector<Pattern>(fields.size())});
    }
    return heads;
  }

  static std::vector<Row> Specialize(const std::vector<Row>& rows, const Pattern& head) {
    std::vector<Row> kept;
    for (const Row& row : rows) {
      const Pattern& first = IsWild(row.back()) ? head : *row.back();
      if (first.constructor != head.constructor) continue;
      Row& rest = kept.emplace_back(row.begin(), row.end() - 1);
      for (size_t i = first.parts.size(); i-- > 0;) rest.push_back(&first.parts[i]);
    }
    return kept;
  }

  const ModuleIndex& index_;
  int64_t steps_ = 0;
};

}  // namespace

std::string SpellPattern(const Pattern& pattern, absl::FunctionRef<std::string()> variable) {
  if (pattern.kind <= kVariable) return pattern.kind == kWildcard ? "_" : variable();
  if (pattern.kind == kConstructor && pattern.parts.empty()) return pattern.constructor;
  std::vector<std::string> parts;
  for (const Pattern& part : pattern.parts) parts.push_back(SpellPattern(part, variable));
  return absl::StrCat(pattern.constructor, "(", absl::StrJoin(parts, ", "), ")");
}

absl::StatusOr<std::vector<Pattern>> UnmatchedPatterns(std::span<const Pattern> patterns,
                                                       const ModuleIndex& index) {
  std::vector<Row> rows;
  for (const Pattern& pattern : patterns) rows.push_back({&pattern});
  Coverage coverage(index);
  std::vector<Pattern> unmatched;
  for (Witness& witness : coverage.Missing(rows, 1)) unmatched.push_back(std::move(witness[0]));
  if (!coverage.gave_up()) return unmatched;
  return UnsupportedError("this match is too intricate to check; split it, or write match?");
}

}  // namespace hone
