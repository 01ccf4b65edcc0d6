#include "compiler/graph/body_parser.h"

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "compiler/graph/parse_terms.h"
#include "compiler/graph/verifier.h"
#include "support/status.h"

namespace hone {
namespace {

constexpr size_t kMaxAttributes = 64;

struct InfixOperator {
  std::string_view text;
  int precedence;
  Op op;
};

constexpr auto kInfixOperators = std::to_array<InfixOperator>({
    {"*", 3, Op::kMultiply},
    {"/", 3, Op::kDivide},
    {"+", 2, Op::kAdd},
    {"-", 2, Op::kSubtract},
    {"<", 1, Op::kLess},
    {"<=", 1, Op::kLessEqual},
    {">", 1, Op::kGreater},
    {">=", 1, Op::kGreaterEqual},
    {"==", 0, Op::kEqual},
    {"!=", 0, Op::kNotEqual},
});

// Names the construct that a word starts, if that is beyond dataflow.
std::optional<std::string_view> UnsupportedConstruct(std::string_view word) {
  if (word == "if") return "if";
  if (word == "match") return "match";
  if (word == "fn") return "a local function";
  if (word == "free_var") return "a free variable";
  if (word == "ref" || word == "ref_read" || word == "ref_write") return "a reference";
  return std::nullopt;
}

bool IsDigits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return absl::ascii_isdigit(c); });
}

// Names all of the file's at once.
absl::Status UnknownOperator(const TokenStream& stream, const Token& first) {
  const std::span<const Token> tokens = stream.tokens();
  std::set<std::string_view> others;
  for (size_t i = 0; i + 1 < tokens.size(); ++i) {
    const std::string_view word = tokens[i].text;
    if (tokens[i].kind == TokenKind::kWord && tokens[i + 1].text == "(" && word != first.text &&
        absl::ascii_islower(word[0]) && !FindOp(word) && !UnsupportedConstruct(word)) {
      others.insert(word);
    }
  }
  return stream.Locate(first, UnsupportedError("the operator ", first.text, " is not supported",
                                               others.empty() ? "" : ", nor are these: ",
                                               absl::StrJoin(others, ", ")));
}

}  // namespace

absl::StatusOr<BodyParser::Variable> BodyParser::VariableOf(const Token& token) const {
  HONE_ASSIGN_OR_RETURN(std::string name, tokens_.Unquote(token));
  return Variable(absl::ascii_isdigit(token.text[1]), std::move(name));
}

absl::Status BodyParser::AddParameter(const Token& name, Type type) {
  HONE_ASSIGN_OR_RETURN(const Variable variable, VariableOf(name));
  if (scope_.contains(variable)) {
    return tokens_.Locate(name, InvalidError("two parameters are named ", name.text));
  }
  HONE_ASSIGN_OR_RETURN(const ValueId value, Add(name, {.node = ParameterNode{variable.second},
                                                        .type = std::move(type)}));
  scope_[variable].push_back(value);
  TakeSources(value);
  return absl::OkStatus();
}

absl::StatusOr<std::optional<Type>> BodyParser::ParseAnnotation(std::string_view introducer) {
  if (!tokens_.Accept(introducer) || tokens_.Accept("_")) return std::nullopt;
  return ParseType(tokens_);
}

absl::Status BodyParser::ExpectType(const Token& place, ValueId value,
                                    const std::optional<Type>& expected) {
  const Type& actual = function_[value].type;
  if (!expected || Matches(actual, *expected)) return absl::OkStatus();
  return tokens_.Locate(place, InvalidError("the type is declared as ", ToString(*expected),
                                            ", but the value is ", ToString(actual)));
}

absl::StatusOr<ValueId> BodyParser::ParseSequence() {
  const size_t outer_lets = lets_.size();
  ValueId result = 0;
  HONE_RETURN_IF_ERROR(tokens_.Nested([&]() -> absl::Status {
    HONE_ASSIGN_OR_RETURN(result, ParseStatements());
    return absl::OkStatus();
  }));
  for (; lets_.size() > outer_lets; lets_.pop_back()) {
    const auto entry = scope_.find(lets_.back());
    entry->second.pop_back();
    if (entry->second.empty()) scope_.erase(entry);
  }
  return result;
}

absl::StatusOr<ValueId> BodyParser::ParseStatements() {
  while (true) {
    if (tokens_.Accept("let")) {
      HONE_RETURN_IF_ERROR(ParseLet());
    } else if (tokens_.Peek().kind == TokenKind::kLocal && tokens_.Sees("=", 1)) {
      HONE_RETURN_IF_ERROR(ParseGraphBinding());
    } else {
      HONE_ASSIGN_OR_RETURN(const ValueId value, ParseInfix(0));
      if (!tokens_.Accept(";")) return value;
    }
  }
}

absl::Status BodyParser::ParseLet() {
  HONE_ASSIGN_OR_RETURN(const Token name,
                        tokens_.Expect(TokenKind::kLocal, "a variable such as %x"));
  HONE_ASSIGN_OR_RETURN(const Variable variable, VariableOf(name));
  HONE_ASSIGN_OR_RETURN(const std::optional<Type> type, ParseAnnotation(":"));
  HONE_RETURN_IF_ERROR(tokens_.Expect("="));
  HONE_ASSIGN_OR_RETURN(const ValueId value, ParseInfix(0));
  HONE_RETURN_IF_ERROR(ExpectType(name, value, type));
  scope_[variable].push_back(value);
  lets_.push_back(variable);
  return tokens_.Expect(";");
}

// Unlike a let, it lasts to the end of the function.
absl::Status BodyParser::ParseGraphBinding() {
  const Token& name = tokens_.Next();
  HONE_ASSIGN_OR_RETURN(const Variable variable, VariableOf(name));
  HONE_RETURN_IF_ERROR(tokens_.Expect("="));
  HONE_ASSIGN_OR_RETURN(const ValueId value, ParseInfix(0));
  if (!scope_.try_emplace(variable, std::vector{value}).second) {
    return tokens_.Locate(name, InvalidError(name.text, " is defined twice"));
  }
  return tokens_.Expect(";");
}

absl::StatusOr<ValueId> BodyParser::ParseInfix(int loosest) {
  HONE_ASSIGN_OR_RETURN(ValueId left, ParsePostfix());
  while (true) {
    const auto* infix =
        std::ranges::find(kInfixOperators, tokens_.Peek().text, &InfixOperator::text);
    if (infix == kInfixOperators.end() || infix->precedence < loosest) return left;
    const Token& token = tokens_.Next();
    HONE_ASSIGN_OR_RETURN(const ValueId right, ParseInfix(infix->precedence + 1));
    HONE_ASSIGN_OR_RETURN(
        left, Add(token, {.node = CallNode{.op = infix->op}, .operands = {left, right}}));
  }
}

absl::StatusOr<ValueId> BodyParser::ParsePostfix() {
  const ValueId first_new = function_.size();
  HONE_ASSIGN_OR_RETURN(ValueId value, ParseAtom());
  while (tokens_.Peek().kind == TokenKind::kField) {
    const Token& field = tokens_.Next();
    HONE_ASSIGN_OR_RETURN(value, Project(field, value, field.text.substr(1)));
  }
  if (value >= first_new) TakeSources(value);
  return value;
}

absl::StatusOr<ValueId> BodyParser::ParseAtom() {
  const Token& token = tokens_.Peek();
  if (token.kind == TokenKind::kLocal) return ParseVariable();
  if (token.kind == TokenKind::kGlobal) return BeyondDataflow(tokens_, token, "calling a function");
  if (token.kind == TokenKind::kNumber || token.text == "True" || token.text == "False") {
    HONE_ASSIGN_OR_RETURN(Array literal, ParseLiteral(tokens_));
    return Add(token, {.node = ConstantNode{std::move(literal)}});
  }
  if (token.text == "(") return ParseParenthesized();
  if (token.text == "meta") return ParseConstant();
  if (tokens_.Accept("{")) {
    HONE_ASSIGN_OR_RETURN(const ValueId value, ParseSequence());
    HONE_RETURN_IF_ERROR(tokens_.Expect("}"));
    return value;
  }
  if (const auto construct = UnsupportedConstruct(token.text)) {
    return BeyondDataflow(tokens_, token, *construct);
  }
  if (token.kind == TokenKind::kWord && tokens_.Sees("(", 1)) return ParseCall();
  return tokens_.Unexpected("an expression");
}

// %a.1.2 is the longest name that is bound, then fields.
absl::StatusOr<ValueId> BodyParser::ParseVariable() {
  const Token& token = tokens_.Next();
  Token name = token;
  std::vector<std::string_view> fields;
  while (true) {
    HONE_ASSIGN_OR_RETURN(const Variable variable, VariableOf(name));
    if (const auto entry = scope_.find(variable); entry != scope_.end()) {
      ValueId value = entry->second.back();
      for (; !fields.empty(); fields.pop_back()) {
        HONE_ASSIGN_OR_RETURN(value, Project(token, value, fields.back()));
      }
      return value;
    }
    const size_t dot = name.text.rfind('.');
    fields.push_back(name.text.substr(dot + 1));  // Without a dot, it starts with %.
    if (!IsDigits(fields.back()) || std::ssize(fields) > kMaxTupleDepth) {
      return tokens_.Locate(token, InvalidError(token.text, " is not defined"));
    }
    name.text = name.text.substr(0, dot);
  }
}

absl::StatusOr<ValueId> BodyParser::ParseParenthesized() {
  const Token& open = tokens_.Next();
  std::vector<ValueId> fields;
  bool has_comma = false;
  HONE_RETURN_IF_ERROR(tokens_.ReadList(")", [&]() -> absl::Status {
    HONE_ASSIGN_OR_RETURN(fields.emplace_back(), ParseSequence());
    has_comma |= tokens_.Sees(",");
    return absl::OkStatus();
  }));
  if (fields.size() == 1 && !has_comma) return fields[0];
  return Add(open, {.node = TupleNode{}, .operands = std::move(fields)});
}

absl::StatusOr<ValueId> BodyParser::ParseConstant() {
  const Token& token = tokens_.Next();
  HONE_RETURN_IF_ERROR(tokens_.Expect("["));
  if (!tokens_.Accept("relay.Constant")) {
    return tokens_.Locate(token,
                          UnsupportedError("meta[", tokens_.Peek().text, "] is not supported"));
  }
  HONE_RETURN_IF_ERROR(tokens_.Expect("]"));
  HONE_RETURN_IF_ERROR(tokens_.Expect("["));
  HONE_ASSIGN_OR_RETURN(const int64_t index, ParseCount(tokens_, "a constant's number"));
  HONE_RETURN_IF_ERROR(tokens_.Expect("]"));
  if (tokens_.metadata().empty()) {
    return tokens_.Locate(
        token, InvalidError("this constant is in the #[metadata] section, which the file lacks; "
                            "export it from TVM with module.astext(show_meta_data=True)"));
  }
  if (index >= std::ssize(constants_)) {
    return tokens_.Locate(token, InvalidError("the metadata has no constant ", index));
  }
  return Add(token, {.node = ConstantNode{constants_[index]}});
}

absl::StatusOr<ValueId> BodyParser::ParseCall() {
  const Token& name = tokens_.Next();
  const std::optional<Op> op = FindOp(name.text);
  if (!op) return UnknownOperator(tokens_, name);
  HONE_RETURN_IF_ERROR(tokens_.Expect("("));
  CallNode call{.op = *op};
  std::vector<ValueId> operands;
  std::set<std::string_view> keys;
  const size_t variable_count = scope_.size();
  const ValueId first_new = function_.size();
  HONE_RETURN_IF_ERROR(tokens_.ReadList(")", [&]() -> absl::Status {
    if (tokens_.Peek().kind != TokenKind::kWord || !tokens_.Sees("=", 1)) {
      HONE_ASSIGN_OR_RETURN(operands.emplace_back(), ParseSequence());
      return absl::OkStatus();
    }
    const Token& key = tokens_.Next();
    if (!keys.insert(key.text).second) {
      return tokens_.Locate(key, InvalidError("attribute ", key.text, " is given twice"));
    }
    if (keys.size() > kMaxAttributes) {
      return tokens_.Locate(key, InvalidError("there are too many attributes"));
    }
    HONE_RETURN_IF_ERROR(tokens_.Expect("="));
    HONE_ASSIGN_OR_RETURN(Attribute value, ParseAttribute(tokens_));
    call.attributes.Set(key.text, std::move(value));
    return absl::OkStatus();
  }));
  if (op == Op::kConcatenate) {
    if (operands.size() != 1 || !function_[operands[0]].type.IsTuple()) {
      return tokens_.Locate(name, InvalidError("concatenate takes one tuple of tensors"));
    }
    const bool is_unnamed = operands[0] >= first_new && scope_.size() == variable_count;
    HONE_ASSIGN_OR_RETURN(operands, Unpack(name, operands[0], is_unnamed));
  }
  return Add(name, {.node = std::move(call), .operands = std::move(operands)});
}

// The fields of a tuple. One that was written in place leaves no binding.
absl::StatusOr<std::vector<ValueId>> BodyParser::Unpack(const Token& place, ValueId tuple,
                                                        bool is_unnamed) {
  std::vector<ValueId> fields;
  if (function_[tuple].As<TupleNode>() != nullptr) {
    fields = function_[tuple].operands;
    if (is_unnamed && tuple == function_.size() - 1) function_.bindings.pop_back();
    return fields;
  }
  for (int i = 0; i < std::ssize(function_[tuple].type.fields()); ++i) {
    HONE_ASSIGN_OR_RETURN(fields.emplace_back(),
                          Add(place, {.node = ProjectionNode{i}, .operands = {tuple}}));
  }
  return fields;
}

absl::StatusOr<ValueId> BodyParser::Project(const Token& place, ValueId tuple,
                                            std::string_view index) {
  ProjectionNode projection{};
  if (!absl::SimpleAtoi(index, &projection.index)) {
    return tokens_.Locate(place, InvalidError("no tuple has so many fields"));
  }
  return Add(place, {.node = projection, .operands = {tuple}});
}

absl::StatusOr<ValueId> BodyParser::Add(const Token& place, Binding binding) {
  HONE_RETURN_IF_ERROR(tokens_.Locate(place, InferType(binding, function_, rule_)));
  function_.bindings.push_back(std::move(binding));
  return function_.size() - 1;
}

void BodyParser::TakeSources(ValueId value) {
  const std::string_view sources = tokens_.Peek().sources;
  if (!sources.empty()) function_.bindings[value].sources = SplitSources(sources);
}

}  // namespace hone
