// The parts of Relay text that mean the same in any scope: numbers, types and attributes.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "compiler/graph/attributes.h"
#include "compiler/graph/lexer.h"
#include "compiler/graph/type.h"

namespace hone {

// A number, True or False, as a scalar.
absl::StatusOr<Array> ParseLiteral(TokenStream& tokens);
// An integer that is not negative.
absl::StatusOr<int64_t> ParseCount(TokenStream& tokens, std::string_view what);
// Each `?` is a symbolic dimension.
absl::StatusOr<Type> ParseType(TokenStream& tokens);
// Whether `declared` is `actual`, with some sizes left as `?`.
bool Matches(const Type& actual, const Type& declared);
absl::StatusOr<Attribute> ParseAttribute(TokenStream& tokens);

// The error for a construct that Relay has, outside its dataflow part.
absl::Status BeyondDataflow(const TokenStream& tokens, const Token& token, std::string_view what);

}  // namespace hone
