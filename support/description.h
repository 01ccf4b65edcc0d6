// A result as lines for people and as JSON for programs, written together so that they agree.
#pragma once

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "support/json.h"

namespace hone {

struct Description {
  Json json = Json::object();
  std::string text = {};

  // Gives the value back, for the line that mentions it.
  template <typename T>
  T Field(const char* name, T value) {
    json[name] = value;
    return value;
  }

  template <typename... Words>
  void Line(const Words&... words) {
    absl::StrAppend(&text, absl::StrCat(words...), "\n");
  }

  // Adds the part's lines, and gives its JSON to be placed.
  Json Take(Description part) {
    text += part.text;
    return std::move(part.json);
  }
};

}  // namespace hone
