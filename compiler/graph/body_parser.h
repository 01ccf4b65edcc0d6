// Parses the expressions of one function into its bindings.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/graph/lexer.h"

namespace hone {

class BodyParser {
 public:
  // `constants` are the metadata's.
  BodyParser(TokenStream& tokens, std::span<const Array> constants, CallRule rule,
             Function& function)
      : tokens_(tokens), constants_(constants), rule_(rule), function_(function) {}

  absl::Status AddParameter(const Token& name, Type type);

  // Any bindings, then an expression.
  absl::StatusOr<ValueId> ParseSequence();

  // Reads the type after ':' or '->', if that comes next. `_` gives none.
  absl::StatusOr<std::optional<Type>> ParseAnnotation(std::string_view introducer);
  absl::Status ExpectType(const Token& place, ValueId value, const std::optional<Type>& expected);

 private:
  // %7 and %"7" are different variables.
  using Variable = std::pair<bool, std::string>;  // Whether it is numbered, and its name.

  absl::StatusOr<Variable> VariableOf(const Token& token) const;
  absl::Status ParseLet();
  absl::Status ParseGraphBinding();
  absl::StatusOr<ValueId> ParseStatements();
  absl::StatusOr<ValueId> ParseInfix(int loosest);
  absl::StatusOr<ValueId> ParsePostfix();
  absl::StatusOr<ValueId> ParseAtom();
  absl::StatusOr<ValueId> ParseVariable();
  absl::StatusOr<ValueId> ParseParenthesized();
  absl::StatusOr<ValueId> ParseConstant();
  absl::StatusOr<ValueId> ParseCall();
  absl::StatusOr<std::vector<ValueId>> Unpack(const Token& place, ValueId tuple, bool is_unnamed);
  absl::StatusOr<ValueId> Project(const Token& place, ValueId tuple, std::string_view index);
  absl::StatusOr<ValueId> Add(const Token& place, Binding binding);
  void TakeSources(ValueId value);

  TokenStream& tokens_;
  std::span<const Array> constants_;
  CallRule rule_;
  Function& function_;
  // The bindings of each variable, innermost last.
  absl::flat_hash_map<Variable, std::vector<ValueId>> scope_;
  std::vector<Variable> lets_;  // Those in scope, in order.
};

}  // namespace hone
