#include "compiler/graph/text/spelling.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace hone {
namespace {

template <typename Float>
std::string ShortestDigits(Float value) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

}  // namespace

std::string QuoteString(std::string_view text) {
  return absl::StrCat("\"", absl::StrReplaceAll(absl::Utf8SafeCEscape(text), {{"*", "\\052"}}),
                      "\"");
}

std::string SpellName(std::string_view name) {
  const bool plain =
      !name.empty() && !absl::ascii_isdigit(name.front()) &&
      std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
  return plain ? std::string(name) : QuoteString(name);
}

std::string SpellVariables(std::span<const std::string> names) {
  return names.empty() ? "" : absl::StrCat("[", absl::StrJoin(names, ", "), "]");
}

std::string SpellFloat(float value) { return ShortestDigits(value); }
std::string SpellFloat(double value) { return ShortestDigits(value); }

}  // namespace hone
