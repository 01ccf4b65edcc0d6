// The half of BodyParser that reads expressions.
#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "compiler/graph/text/body_parser.h"
#include "compiler/graph/text/spelling.h"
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

bool IsForeign(const FileScope& file, std::string_view name) {
  return !FindOp(name) && file.options.dialect != nullptr && file.options.dialect->Knows(name);
}

// Names all of the file's at once.
absl::Status UnknownOperator(const FileScope& file, const Token& first) {
  if (absl::ascii_isupper(first.text[0])) {
    return file.tokens.Locate(
        first, InvalidError("the constructor ", first.text, " is not defined above"));
  }
  const std::span<const Token> tokens = file.tokens.tokens();
  std::set<std::string_view> keywords = {"if", "match", "fn", first.text};
  keywords.insert(kReferenceWords.begin(), kReferenceWords.end());
  std::set<std::string_view> others;
  for (size_t i = 0; i + 1 < tokens.size(); ++i) {
    const std::string_view word = tokens[i].text;
    if (tokens[i].kind == TokenKind::kWord && tokens[i + 1].text == "(" &&
        absl::ascii_islower(word[0]) && !keywords.contains(word) && !FindOp(word) &&
        !IsForeign(file, word) && !file.constructors.contains(word)) {
      others.insert(word);
    }
  }
  return file.tokens.Locate(
      first,
      UnsupportedError("the operator ", first.text, " is not supported",
                       others.empty() ? "" : ", nor are these: ", absl::StrJoin(others, ", ")));
}

// The comment may say anything, and then declares nothing.
Type TypeInComment(const Token& next) {
  absl::StatusOr<TokenStream> tokens = TokenStream::Read(next.type, "");
  TypeScope scope;
  return tokens.ok() ? ParseType(*tokens, scope).value_or(Type::Unknown()) : Type::Unknown();
}

}  // namespace

absl::StatusOr<ValueId> BodyParser::ParseInfix(int loosest) {
  HONE_ASSIGN_OR_RETURN(ValueId left, ParsePostfix());
  while (true) {
    const auto* infix =
        std::ranges::find(kInfixOperators, tokens_.Peek().text, &InfixOperator::text);
    if (infix == kInfixOperators.end() || infix->precedence < loosest) return left;
    const Token& token = tokens_.Next();
    HONE_ASSIGN_OR_RETURN(const ValueId right, ParseInfix(infix->precedence + 1));
    left = Add(token, CallNode{.op = infix->op}, {left, right});
  }
}

absl::StatusOr<ValueId> BodyParser::ParsePostfix() {
  const ValueId first_new = function_.size();
  const Token& start = tokens_.Peek();
  HONE_ASSIGN_OR_RETURN(ValueId value, ParseAtom());
  while (tokens_.Peek().kind == TokenKind::kField || tokens_.Sees("(")) {
    if (tokens_.Sees("(")) {
      HONE_ASSIGN_OR_RETURN(std::vector<ValueId> operands, ParseArguments());
      operands.insert(operands.begin(), value);
      value = Add(start, ApplyNode{}, std::move(operands));
    } else {
      const Token& field = tokens_.Next();
      HONE_ASSIGN_OR_RETURN(value, Project(field, value, field.text.substr(1)));
    }
  }
  if (value >= first_new) TakeSources(value);
  return value;
}

absl::StatusOr<ValueId> BodyParser::ParseAtom() {
  const Token& token = tokens_.Peek();
  if (token.kind == TokenKind::kLocal) return ParseVariable();
  if (token.kind == TokenKind::kGlobal) {
    HONE_ASSIGN_OR_RETURN(std::string name, tokens_.Unquote(tokens_.Next()));
    return Add(token, GlobalNode{std::move(name)});
  }
  if (token.kind == TokenKind::kNumber || token.text == "True" || token.text == "False") {
    HONE_ASSIGN_OR_RETURN(Array literal, ParseLiteral(tokens_));
    return Add(token, ConstantNode{std::move(literal)});
  }
  if (token.text == "(") return ParseParenthesized();
  if (token.text == "{") return ParseBraces();
  if (token.text == "meta") return ParseConstant();
  if (token.text == "fn") return ParseFunction();
  if (token.text == "if") return ParseIf();
  if (token.text == "match") return ParseMatch();
  if (token.text == "free_var") {
    return tokens_.Locate(token,
                          InvalidError("this is a part of a function; print the whole module"));
  }
  if (std::ranges::count(kReferenceWords, token.text) != 0) return ParseReference();
  if (const auto found = file_.constructors.find(token.text); found != file_.constructors.end()) {
    return ParseConstruction(found->second);
  }
  if (token.kind == TokenKind::kWord && tokens_.Sees("(", 1)) return ParseCall();
  return tokens_.Unexpected("an expression");
}

// TVM may print attributes on a call of a function. They only guide its own compiler.
absl::StatusOr<std::vector<ValueId>> BodyParser::ParseArguments() {
  std::vector<ValueId> arguments;
  HONE_RETURN_IF_ERROR(tokens_.Expect("("));
  HONE_RETURN_IF_ERROR(tokens_.ReadList(")", [&]() -> absl::Status {
    if (tokens_.Peek().kind == TokenKind::kWord && tokens_.Sees("=", 1)) {
      tokens_.SkipValue();
    } else {
      HONE_ASSIGN_OR_RETURN(arguments.emplace_back(), ParseSequence());
    }
    return absl::OkStatus();
  }));
  return arguments;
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
  return Add(open, TupleNode{}, std::move(fields));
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
  if (tokens_.metadata().empty() && file_.options.invent_constant) {
    return Add(token, DraftNode{DraftNode::Kind::kMissingConstant, absl::StrCat(index)}, {},
               TypeInComment(tokens_.Peek()));
  }
  if (tokens_.metadata().empty()) {
    return tokens_.Locate(
        token, InvalidError("this constant is in the #[metadata] section, which the file lacks; "
                            "export it from TVM with module.astext(show_meta_data=True), "
                            "or give --random-params"));
  }
  if (index >= std::ssize(file_.constants)) {
    return tokens_.Locate(token, InvalidError("the metadata has no constant ", index));
  }
  return Add(token, ConstantNode{file_.constants[index]});
}

absl::StatusOr<ValueId> BodyParser::ParseCall() {
  const Token& name = tokens_.Next();
  const std::optional<Op> op = FindOp(name.text);
  if (!op && !IsForeign(file_, name.text)) return UnknownOperator(file_, name);
  HONE_RETURN_IF_ERROR(tokens_.Expect("("));
  Attributes attributes;
  std::vector<ValueId> operands;
  std::set<std::string_view> keys;
  const size_t name_count = graph_bindings_.size();
  const ValueId first_new = function_.size();
  HONE_RETURN_IF_ERROR(tokens_.ReadList(")", [&]() -> absl::Status {
    const Token& key = tokens_.Peek();
    if (!op && key.text == "meta" && tokens_.Peek(2).text.starts_with("relay.attrs.")) {
      attributes.Set("in_metadata", true);
      tokens_.SkipValue();
      return absl::OkStatus();
    }
    if (key.kind != TokenKind::kWord || !tokens_.Sees("=", 1)) {
      HONE_ASSIGN_OR_RETURN(operands.emplace_back(), ParseSequence());
      return absl::OkStatus();
    }
    if (!keys.insert(key.text).second) {
      return tokens_.Locate(key, InvalidError("attribute ", key.text, " is given twice"));
    }
    if (keys.size() > kMaxAttributes)
      return tokens_.Locate(key, InvalidError("there are too many attributes"));
    return ParseCallAttribute(attributes, !op);
  }));
  if (!op) {
    return Add(
        name,
        DraftNode{DraftNode::Kind::kForeignCall, std::string(name.text), std::move(attributes)},
        std::move(operands));
  }
  if (op == Op::kConcatenate) {
    if (operands.size() != 1)
      return tokens_.Locate(name, InvalidError("concatenate takes one tuple of tensors"));
    const ValueId tuple = operands[0];
    if (function_[tuple].As<TupleNode>() != nullptr) {
      operands = function_[tuple].operands;
      // One that was written in place leaves no binding.
      if (tuple >= first_new && tuple == function_.size() - 1 &&
          graph_bindings_.size() == name_count) {
        function_.bindings.pop_back();
        origins_.pop_back();
      }
    }
  }
  return Add(name, CallNode{*op, std::move(attributes)}, std::move(operands));
}

absl::Status BodyParser::ParseCallAttribute(Attributes& attributes, bool is_foreign) {
  const Token& key = tokens_.Next();
  tokens_.Next();
  // Devices, and expressions that repeat the operands, are of no use to a foreign operator.
  if (is_foreign &&
      (tokens_.Sees("meta") || (tokens_.Peek().kind == TokenKind::kWord && tokens_.Sees("(", 1)))) {
    tokens_.SkipValue();
    return absl::OkStatus();
  }
  HONE_ASSIGN_OR_RETURN(Attribute value, ParseAttribute(tokens_));
  attributes.Set(key.text, std::move(value));
  return absl::OkStatus();
}

absl::StatusOr<ValueId> BodyParser::ParseConstruction(size_t fields) {
  const Token& name = tokens_.Next();
  const ConstructNode node{std::string(name.text)};
  std::vector<ValueId> operands;
  if (tokens_.Sees("(")) {
    HONE_ASSIGN_OR_RETURN(operands, ParseArguments());
  } else if (fields > 0) {  // As a value, it is a function.
    Open(name, /*is_function=*/true);
    while (operands.size() < fields) operands.push_back(Add(name, ArgumentNode{}));
    return Close(name, Add(name, node, operands));
  }
  return Add(name, node, std::move(operands));
}

absl::StatusOr<ValueId> BodyParser::ParseReference() {
  const Token& word = tokens_.Next();
  const auto action = static_cast<ReferenceNode::Action>(
      std::ranges::find(kReferenceWords, word.text) - kReferenceWords.begin());
  HONE_ASSIGN_OR_RETURN(std::vector<ValueId> operands, ParseArguments());
  const size_t count = action == ReferenceNode::Action::kWrite ? 2 : 1;
  if (operands.size() != count) {
    return tokens_.Locate(
        word, InvalidError(word.text, " takes ", count == 1 ? "one operand" : "two operands"));
  }
  return Add(word, ReferenceNode{action}, std::move(operands));
}

absl::StatusOr<ValueId> BodyParser::ParseIf() {
  const Token& keyword = tokens_.Next();
  HONE_RETURN_IF_ERROR(tokens_.Expect("("));
  HONE_ASSIGN_OR_RETURN(const ValueId condition, ParseSequence());
  HONE_RETURN_IF_ERROR(tokens_.Expect(")"));
  Open(keyword, /*is_function=*/false);
  HONE_ASSIGN_OR_RETURN(ValueId result, ParseBraces());
  const ValueId first_arm = Close(keyword, result);
  HONE_RETURN_IF_ERROR(tokens_.Expect("else"));
  Open(keyword, /*is_function=*/false);
  HONE_RETURN_IF_ERROR(tokens_.Nested([&]() -> absl::Status {
    HONE_ASSIGN_OR_RETURN(result, tokens_.Sees("if") ? ParseIf() : ParseBraces());
    return absl::OkStatus();
  }));
  const ValueId second_arm = Close(keyword, result);
  return Add(keyword, BranchNode{}, {condition, first_arm, second_arm});
}

absl::StatusOr<ValueId> BodyParser::ParseMatch() {
  const Token& keyword = tokens_.Next();
  const BranchNode node{tokens_.Accept("?") ? BranchNode::Kind::kPartialMatch
                                            : BranchNode::Kind::kMatch};
  std::vector<ValueId> operands;
  HONE_RETURN_IF_ERROR(tokens_.Nested([&]() -> absl::Status {
    HONE_ASSIGN_OR_RETURN(operands.emplace_back(), ParsePostfix());
    return absl::OkStatus();
  }));
  HONE_RETURN_IF_ERROR(tokens_.Expect("{"));
  HONE_RETURN_IF_ERROR(tokens_.ReadList("}", [&]() -> absl::Status {
    const Token& start = tokens_.Peek();
    const size_t outer_lets = lets_.size();
    const ValueId open = Open(start, /*is_function=*/false);
    OpenNode arm;
    HONE_RETURN_IF_ERROR(ParsePattern(arm.pattern));
    function_.bindings[open].node = std::move(arm);
    HONE_RETURN_IF_ERROR(tokens_.Expect("=>"));
    HONE_ASSIGN_OR_RETURN(const ValueId result, ParseSequence());
    Unbind(outer_lets);
    operands.push_back(Close(start, result));
    return absl::OkStatus();
  }));
  return Add(keyword, node, std::move(operands));
}

absl::Status BodyParser::ParsePattern(Pattern& pattern) {
  const Token& token = tokens_.Peek();
  if (tokens_.Accept("_")) return absl::OkStatus();
  if (token.kind == TokenKind::kLocal) {
    pattern.kind = Pattern::Kind::kVariable;
    HONE_ASSIGN_OR_RETURN(const Variable variable, VariableOf(tokens_.Next()));
    HONE_ASSIGN_OR_RETURN(const Type type, ParseAnnotation(":"));
    Bind(variable, Add(token, ArgumentNode{}, {}, type));
    return absl::OkStatus();
  }
  pattern.kind = Pattern::Kind::kTuple;
  if (token.text != "(") {
    if (!file_.constructors.contains(token.text))
      return tokens_.Unexpected("a pattern, or a constructor that is defined above");
    pattern = {Pattern::Kind::kConstructor, std::string(tokens_.Next().text)};
  }
  if (!tokens_.Accept("(")) return absl::OkStatus();
  return tokens_.Nested([&] {
    return tokens_.ReadList(")", [&] { return ParsePattern(pattern.parts.emplace_back()); });
  });
}

absl::StatusOr<ValueId> BodyParser::Project(const Token& place, ValueId tuple,
                                            std::string_view index) {
  ProjectionNode projection{};
  if (!absl::SimpleAtoi(index, &projection.index)) {
    return tokens_.Locate(place, InvalidError("no tuple has so many fields"));
  }
  return Add(place, projection, {tuple});
}

}  // namespace hone
