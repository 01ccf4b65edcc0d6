// The parts of Relay text that hold no expression: numbers, types and attributes.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/attributes.h"
#include "compiler/graph/text/lexer.h"
#include "compiler/graph/type.h"

namespace hone {

// A number, True or False, as a scalar.
absl::StatusOr<Array> ParseLiteral(TokenStream& tokens);
// An integer that is not negative.
absl::StatusOr<int64_t> ParseCount(TokenStream& tokens, std::string_view what);

// The names that a type may use.
struct TypeScope {
  std::set<std::string, std::less<>> data_types;
  std::vector<std::string> variables;
};

// Each `?` is kOpenSize, and each `_` an unknown.
absl::StatusOr<Type> ParseType(TokenStream& tokens, TypeScope& scope);
// Reads "[A, B]", if that comes next, and adds the names to `scope`.
absl::StatusOr<std::vector<std::string>> ParseTypeVariables(TokenStream& tokens, TypeScope& scope);
absl::StatusOr<Attribute> ParseAttribute(TokenStream& tokens);

}  // namespace hone
