// Finds the tensors that --state names.

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "compiler/graph/state_names.h"
#include "compiler/language/state.h"
#include "support/status.h"

namespace hone::language {
namespace {

// What the pattern's `*` stands for in the name.
std::optional<std::string_view> MatchStar(std::string_view pattern, std::string_view name) {
  if (name == pattern) return "*";
  const size_t star = pattern.find('*');
  if (star == std::string_view::npos || !absl::ConsumePrefix(&name, pattern.substr(0, star)) ||
      !absl::ConsumeSuffix(&name, pattern.substr(star + 1)))
    return std::nullopt;
  return name;
}

absl::Status CheckAlike(const Type& output, const Type& input) {
  const auto may_be_equal = [](int64_t a, int64_t b) {
    return a == b || a == kOpenSize || b == kOpenSize;
  };
  if (output.dtype() == input.dtype() &&
      std::ranges::equal(output.shape(), input.shape(), may_be_equal))
    return absl::OkStatus();
  return InvalidError("the output is ", ToString(output), " and the input is ", ToString(input));
}

absl::Status AddPairs(const Function& main, std::string_view text, std::vector<StatePair>& pairs) {
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos) return InvalidError("expected OUTPUT=INPUT");
  const std::string_view pattern = absl::StripAsciiWhitespace(text.substr(0, equals));
  const std::string_view wanted = absl::StripAsciiWhitespace(text.substr(equals + 1));
  const std::vector<std::string> outputs = OutputNames(main);
  const std::vector<Type> types = main.result_type().Leaves();
  bool has_matched = false;
  for (int output = 0; output < std::ssize(outputs); ++output) {
    const std::optional<std::string_view> star = MatchStar(pattern, outputs[output]);
    if (!star) continue;
    has_matched = true;
    const std::string name = absl::StrReplaceAll(wanted, {{"*", *star}});
    const auto found = std::ranges::find_if(main.parameters(), [&](const Binding& parameter) {
      return parameter.As<ParameterNode>()->name == name;
    });
    if (found == main.parameters().end())
      return InvalidError("the model has no input '", name, "'");
    HONE_RETURN_IF_ERROR(At(absl::StrCat("'", name, "'"), CheckAlike(types[output], found->type)));
    const auto input = static_cast<int>(found - main.parameters().begin());
    const auto earlier = std::ranges::find_if(
        pairs, [&](const StatePair& pair) { return pair.input == input || pair.output == output; });
    if (earlier == pairs.end()) {
      pairs.push_back({output, input});
    } else if (earlier->input != input || earlier->output != output) {
      return InvalidError("'", outputs[output], "' or '", name, "' is in another pair too");
    }
  }
  return has_matched ? absl::OkStatus() : InvalidError("the model has no output '", pattern, "'");
}

}  // namespace

absl::StatusOr<std::vector<StatePair>> MatchStatePairs(const Function& main,
                                                       const StateOptions& options) {
  std::vector<StatePair> pairs;
  std::vector<std::string> texts = options.pairs;
  const auto is_own = [](const std::string& name) { return name.starts_with(kNextStatePrefix); };
  if (std::ranges::any_of(main.output_names, is_own))
    texts.push_back(absl::StrCat(kNextStatePrefix, "*=*"));
  for (const std::string& text : texts)
    HONE_RETURN_IF_ERROR(At(absl::StrCat("the state '", text, "'"), AddPairs(main, text, pairs)));
  return pairs;
}

}  // namespace hone::language
