// Parses one function into bindings, whose types are only what the text declares.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/graph/text/lexer.h"
#include "compiler/graph/text/parse_terms.h"
#include "compiler/graph/text/parser.h"

namespace hone {

// What the functions of a file share.
struct FileScope {
  TokenStream& tokens;
  const ParseOptions& options;
  std::span<const Array> constants;  // The metadata's.
  TypeScope types;
  std::map<std::string, size_t, std::less<>> constructors;  // With their numbers of fields.
};

struct FunctionDraft {
  Function function;
  std::vector<Token> places;  // Of each binding.
};

class BodyParser {
 public:
  explicit BodyParser(FileScope& file) : file_(file), tokens_(file.tokens) {}

  // From the type parameters to the closing brace.
  absl::StatusOr<FunctionDraft> Parse(std::string name) &&;

 private:
  // %7 and %"7" are different variables.
  using Variable = std::pair<bool, std::string>;  // Whether it is numbered, and its name.

  struct Origin {
    Token place;
    ValueId block;
    bool is_floating;  // Part of a graph binding, which fixes no order.
  };

  // In body_parser.cc: functions, statements and variables.
  absl::Status ParseParameters(bool is_global);
  absl::Status ParseSizeNames();
  absl::Status ParseStrings(std::vector<std::string>& strings);
  absl::StatusOr<ValueId> ParseBody();
  absl::StatusOr<ValueId> ParseFunction();
  absl::StatusOr<Type> ParseAnnotation(std::string_view introducer);
  absl::StatusOr<ValueId> ParseSequence();
  absl::StatusOr<ValueId> ParseBraces();
  absl::StatusOr<ValueId> ParseStatements();
  absl::Status ParseLet();
  absl::Status ParseGraphBinding();
  absl::StatusOr<ValueId> DefineGraphBinding(const Variable& variable, size_t position);
  absl::StatusOr<ValueId> ParseVariable();
  absl::StatusOr<std::optional<ValueId>> Lookup(const Variable& variable);
  absl::StatusOr<Variable> VariableOf(const Token& token) const;
  void Bind(const Variable& variable, ValueId value);
  void Unbind(size_t kept);
  bool IsVisible(ValueId value) const;

  // In expression_parser.cc.
  absl::StatusOr<ValueId> ParseInfix(int loosest);
  absl::StatusOr<ValueId> ParsePostfix();
  absl::StatusOr<ValueId> ParseAtom();
  absl::StatusOr<std::vector<ValueId>> ParseArguments();
  absl::StatusOr<ValueId> ParseParenthesized();
  absl::StatusOr<ValueId> ParseConstant();
  absl::StatusOr<ValueId> ParseCall();
  absl::Status ParseCallAttribute(Attributes& attributes, bool is_foreign);
  absl::StatusOr<ValueId> ParseConstruction(size_t fields);
  absl::StatusOr<ValueId> ParseReference();
  absl::StatusOr<ValueId> ParseIf();
  absl::StatusOr<ValueId> ParseMatch();
  absl::Status ParsePattern(Pattern& pattern);
  absl::StatusOr<ValueId> Project(const Token& place, ValueId tuple, std::string_view index);

  ValueId Add(const Token& place, Node node, std::vector<ValueId> operands = {},
              Type type = Type::Unknown());
  ValueId Ascribe(const Token& place, ValueId value, const Type& type);
  ValueId Open(const Token& place, bool is_function);
  ValueId Close(const Token& place, ValueId result);
  void TakeSources(ValueId value);

  FileScope& file_;
  TokenStream& tokens_;
  Function function_;
  std::vector<Origin> origins_;
  std::vector<ValueId> open_blocks_;
  bool is_floating_ = false;
  std::optional<Variable> recursive_name_;  // Of the local function that comes next.
  // The bindings of each variable, innermost last.
  absl::flat_hash_map<Variable, std::vector<ValueId>> scope_;
  std::vector<Variable> lets_;  // Those in scope, in order.
  // Each one's value, and where its expression starts.
  absl::flat_hash_map<Variable, std::pair<ValueId, size_t>> graph_bindings_;
};

}  // namespace hone
