// Parses --input-shapes, in hone's spelling and those that other tools have taught people.
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "compiler/frontend/input_shapes.h"
#include "compiler/tensor/array.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

constexpr std::string_view kSeparators = " \t\r\n,;";
constexpr size_t kNowhere = std::string_view::npos;

std::string_view SkipSeparators(std::string_view text) {
  const size_t start = text.find_first_not_of(kSeparators);
  return start == kNowhere ? std::string_view() : text.substr(start);
}

std::string_view Unwrap(std::string_view text, char open, char close) {
  const bool wrapped = text.size() >= 2 && text.front() == open && text.back() == close;
  return wrapped ? text.substr(1, text.size() - 2) : text;
}

// `text` is all that stands before a shape: `x:`, `x = `, `"x": `, `input:0:` or just `x`.
std::string ParseName(std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  if (!absl::ConsumeSuffix(&text, ":")) absl::ConsumeSuffix(&text, "=");
  return std::string(Unwrap(Unwrap(absl::StripAsciiWhitespace(text), '"', '"'), '\'', '\''));
}

// Reads "1,3", "1, 3,", "1 3" or "1x3".
absl::Status AppendExtents(std::string_view text, Shape& shape) {
  text = absl::StripSuffix(absl::StripAsciiWhitespace(text), ",");
  if (text.empty()) return absl::OkStatus();
  for (const std::string_view part : absl::StrSplit(text, ',')) {
    const size_t rank = shape.size();
    bool numeric = true;
    for (const std::string_view word :
         absl::StrSplit(part, absl::ByAnyChar(" \t\r\nx"), absl::SkipEmpty())) {
      numeric = numeric && absl::SimpleAtoi(word, &shape.emplace_back()) && shape.back() >= 0;
    }
    if (!numeric || shape.size() == rank) {
      return InvalidError("'", absl::StripAsciiWhitespace(part), "' is not a size");
    }
  }
  return absl::OkStatus();
}

// Reads "x:[1,3] y:(8,)". Brackets that no separator follows are part of a name: "args[0]:[2]".
absl::StatusOr<std::vector<NamedShape>> ParseBracketed(std::string_view text) {
  std::vector<NamedShape> shapes;
  size_t from = 0;
  while (!text.empty()) {
    const size_t open = text.find_first_of("[(", from);
    if (open == kNowhere) return InvalidError("'", text, "' has no shape in brackets");
    const size_t close = text.find(text[open] == '[' ? ']' : ')', open);
    if (close == kNowhere) return InvalidError("'", text.substr(open), "' is never closed");
    from = close + 1;
    if (from < text.size() && !absl::StrContains(kSeparators, text[from])) continue;
    shapes.push_back({ParseName(text.substr(0, open)), {}});
    HONE_RETURN_IF_ERROR(
        AppendExtents(text.substr(open + 1, close - open - 1), shapes.back().shape));
    text = SkipSeparators(text.substr(from));
    from = 0;
  }
  return shapes;
}

// Reads "x:1x3,y:8" or "x:1,3 y:8".
absl::StatusOr<std::vector<NamedShape>> ParseBare(std::string_view text) {
  std::vector<NamedShape> shapes;
  for (std::string_view word :
       absl::StrSplit(text, absl::ByAnyChar(kSeparators), absl::SkipEmpty())) {
    const size_t mark = word.find_last_of(":=");
    const size_t name_size = mark == kNowhere ? 0 : mark + 1;
    if (name_size > 0 || shapes.empty())
      shapes.push_back({ParseName(word.substr(0, name_size)), {}});
    word.remove_prefix(name_size);
    HONE_RETURN_IF_ERROR(AppendExtents(word, shapes.back().shape));
  }
  for (const auto& [name, shape] : shapes) {
    if (shape.empty()) return InvalidError("'", name, "' has no shape");
  }
  return shapes;
}

absl::StatusOr<std::vector<NamedShape>> Parse(std::string_view text) {
  text = SkipSeparators(Unwrap(absl::StripAsciiWhitespace(text), '{', '}'));
  HONE_ASSIGN_OR_RETURN(
      auto shapes, text.find_first_of("[(") == kNowhere ? ParseBare(text) : ParseBracketed(text));
  absl::flat_hash_set<std::string_view> names;
  for (const NamedShape& given : shapes) {
    if (!names.insert(given.name).second) {
      return InvalidError("'", given.name, "' is given two shapes");
    }
  }
  return shapes;
}

}  // namespace

absl::StatusOr<std::vector<NamedShape>> ParseInputShapes(std::string_view text) {
  auto shapes = Parse(text);
  if (shapes.ok()) return shapes;
  return InvalidError("--input-shapes: ", shapes.status().message(),
                      "; write shapes as in \"x:[1,3,224,224] y:[1,8]\"");
}

}  // namespace hone::frontend
