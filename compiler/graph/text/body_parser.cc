#include "compiler/graph/text/body_parser.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "compiler/graph/blocks.h"
#include "support/status.h"

namespace hone {
namespace {

bool IsDigits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return absl::ascii_isdigit(c); });
}

}  // namespace

absl::StatusOr<FunctionDraft> BodyParser::Parse(std::string name) && {
  function_.name = std::move(name);
  HONE_ASSIGN_OR_RETURN(function_.type_variables, ParseTypeVariables(tokens_, file_.types));
  HONE_RETURN_IF_ERROR(ParseParameters(/*is_global=*/true));
  HONE_ASSIGN_OR_RETURN(function_.result, ParseBody());
  file_.types.variables.clear();

  std::vector<bool> is_floating;
  for (const Origin& origin : origins_) is_floating.push_back(origin.is_floating);
  const std::vector<ValueId> order = SinkIntoArms(function_, is_floating);
  FunctionDraft draft{SelectBindings(std::move(function_), order)};
  for (const ValueId value : order) draft.places.push_back(origins_[value].place);
  return draft;
}

absl::Status BodyParser::ParseParameters(bool is_global) {
  HONE_RETURN_IF_ERROR(tokens_.Expect("("));
  const ValueId first = function_.size();
  return tokens_.ReadList(")", [&]() -> absl::Status {
    if (tokens_.Sees("=", 1)) {  // The other attributes only guide TVM's own compiler.
      HONE_ASSIGN_OR_RETURN(const Token key, tokens_.Expect(TokenKind::kWord, "an attribute"));
      tokens_.Next();
      if (is_global && key.text == "output_tensor_names")
        return ParseStrings(function_.output_names);
      if (is_global && key.text == "size_names") return ParseSizeNames();
      tokens_.SkipValue();
      return absl::OkStatus();
    }
    HONE_ASSIGN_OR_RETURN(const Token name,
                          tokens_.Expect(TokenKind::kLocal, "a parameter such as %x"));
    HONE_ASSIGN_OR_RETURN(const Variable variable, VariableOf(name));
    if (scope_.contains(variable) && scope_[variable].back() >= first) {
      return tokens_.Locate(name, InvalidError("two parameters are named ", name.text));
    }
    if (tokens_.Sees("{")) tokens_.SkipValue();  // Its virtual device.
    HONE_ASSIGN_OR_RETURN(const Type type, ParseAnnotation(":"));
    Bind(variable,
         Add(name, is_global ? Node(ParameterNode{variable.second}) : ArgumentNode{}, {}, type));
    TakeSources(function_.size() - 1);
    return absl::OkStatus();
  });
}

absl::Status BodyParser::ParseSizeNames() {
  HONE_RETURN_IF_ERROR(tokens_.Expect("["));
  ValueId next = 0;
  return tokens_.ReadList("]", [&]() -> absl::Status {
    const Token& start = tokens_.Peek();
    if (next == function_.size())
      return tokens_.Locate(start,
                            InvalidError("size_names has more lists than there are parameters"));
    Binding& parameter = function_.bindings[next++];
    std::vector<std::string>& names = std::get<ParameterNode>(parameter.node).size_names;
    HONE_RETURN_IF_ERROR(ParseStrings(names));
    if (names.empty() || std::ssize(names) == parameter.type.rank()) return absl::OkStatus();
    return tokens_.Locate(
        start, InvalidError("a list of size_names must be empty, or have a name for each axis"));
  });
}

absl::Status BodyParser::ParseStrings(std::vector<std::string>& strings) {
  HONE_RETURN_IF_ERROR(tokens_.Expect("["));
  return tokens_.ReadList("]", [&]() -> absl::Status {
    HONE_ASSIGN_OR_RETURN(const Token name, tokens_.Expect(TokenKind::kString, "a string"));
    HONE_ASSIGN_OR_RETURN(strings.emplace_back(), tokens_.Unquote(name));
    return absl::OkStatus();
  });
}

absl::StatusOr<ValueId> BodyParser::ParseBody() {
  const Token& arrow = tokens_.Peek();
  HONE_ASSIGN_OR_RETURN(const Type type, ParseAnnotation("->"));
  HONE_ASSIGN_OR_RETURN(const ValueId result, ParseBraces());
  return Ascribe(arrow, result, type);
}

absl::StatusOr<ValueId> BodyParser::ParseFunction() {
  const Token& keyword = tokens_.Next();
  const size_t outer_lets = lets_.size();
  const ValueId open = Open(keyword, /*is_function=*/true);
  if (recursive_name_) Bind(*std::exchange(recursive_name_, {}), open);
  HONE_ASSIGN_OR_RETURN(const std::vector<std::string> variables,
                        ParseTypeVariables(tokens_, file_.types));
  HONE_RETURN_IF_ERROR(ParseParameters(/*is_global=*/false));
  const std::vector<Type> parameters(function_.size() - open - 1, Type::Unknown());
  HONE_ASSIGN_OR_RETURN(const ValueId result, ParseBody());
  function_.bindings[open].type = Type::FunctionOf(parameters, Type::Unknown(), variables);
  file_.types.variables.resize(file_.types.variables.size() - variables.size());
  Unbind(outer_lets);
  return Close(keyword, result);
}

absl::StatusOr<Type> BodyParser::ParseAnnotation(std::string_view introducer) {
  return tokens_.Accept(introducer) ? ParseType(tokens_, file_.types) : Type::Unknown();
}

absl::StatusOr<ValueId> BodyParser::ParseSequence() {
  const size_t outer_lets = lets_.size();
  ValueId result = 0;
  HONE_RETURN_IF_ERROR(tokens_.Nested([&]() -> absl::Status {
    HONE_ASSIGN_OR_RETURN(result, ParseStatements());
    return absl::OkStatus();
  }));
  Unbind(outer_lets);
  return result;
}

absl::StatusOr<ValueId> BodyParser::ParseBraces() {
  HONE_RETURN_IF_ERROR(tokens_.Expect("{"));
  HONE_ASSIGN_OR_RETURN(const ValueId value, ParseSequence());
  if (!tokens_.Accept("}")) return tokens_.Unexpected("';' or '}'");
  return value;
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
      origins_[value].is_floating = false;
    }
  }
}

absl::Status BodyParser::ParseLet() {
  HONE_ASSIGN_OR_RETURN(const Token name,
                        tokens_.Expect(TokenKind::kLocal, "a variable such as %x"));
  HONE_ASSIGN_OR_RETURN(const Variable variable, VariableOf(name));
  HONE_ASSIGN_OR_RETURN(const Type type, ParseAnnotation(":"));
  HONE_RETURN_IF_ERROR(tokens_.Expect("="));
  if (tokens_.Sees("fn")) recursive_name_ = variable;
  HONE_ASSIGN_OR_RETURN(const ValueId value, ParseInfix(0));
  origins_[value].is_floating = false;
  Ascribe(name, value, type);
  Bind(variable, value);
  return tokens_.Expect(";");
}

// Unlike a let, it lasts to the end of the function.
absl::Status BodyParser::ParseGraphBinding() {
  const Token& name = tokens_.Next();
  HONE_ASSIGN_OR_RETURN(const Variable variable, VariableOf(name));
  const auto earlier = graph_bindings_.find(variable);
  if (scope_.contains(variable) ||
      (earlier != graph_bindings_.end() && IsVisible(earlier->second.first))) {
    return tokens_.Locate(name, InvalidError(name.text, " is defined twice"));
  }
  HONE_RETURN_IF_ERROR(DefineGraphBinding(variable, tokens_.position() + 1).status());
  return tokens_.Expect(";");
}

absl::StatusOr<ValueId> BodyParser::DefineGraphBinding(const Variable& variable, size_t position) {
  tokens_.Seek(position);
  const bool was_floating = std::exchange(is_floating_, true);
  HONE_ASSIGN_OR_RETURN(const ValueId value, ParseInfix(0));
  is_floating_ = was_floating;
  graph_bindings_[variable] = {value, position};
  return value;
}

absl::StatusOr<std::optional<ValueId>> BodyParser::Lookup(const Variable& variable) {
  if (const auto entry = scope_.find(variable); entry != scope_.end()) return entry->second.back();
  const auto entry = graph_bindings_.find(variable);
  if (entry == graph_bindings_.end()) return std::nullopt;
  auto [value, position] = entry->second;
  if (IsVisible(value)) return value;
  // TVM prints a shared node once, even if that is in another branch. It is read again here.
  const size_t here = tokens_.position();
  HONE_RETURN_IF_ERROR(tokens_.Nested([&]() -> absl::Status {
    HONE_ASSIGN_OR_RETURN(value, DefineGraphBinding(variable, position));
    return absl::OkStatus();
  }));
  tokens_.Seek(here);
  return value;
}

// %a.1.2 is the longest name that is bound, then fields.
absl::StatusOr<ValueId> BodyParser::ParseVariable() {
  const Token& token = tokens_.Next();
  Token name = token;
  std::vector<std::string_view> fields;
  while (true) {
    HONE_ASSIGN_OR_RETURN(const Variable variable, VariableOf(name));
    HONE_ASSIGN_OR_RETURN(std::optional<ValueId> value, Lookup(variable));
    for (; value && !fields.empty(); fields.pop_back()) {
      HONE_ASSIGN_OR_RETURN(value, Project(token, *value, fields.back()));
    }
    if (value) return *value;
    const size_t dot = name.text.rfind('.');
    fields.push_back(name.text.substr(dot + 1));  // Without a dot, it starts with %.
    if (!IsDigits(fields.back()) || std::ssize(fields) > kMaxTupleDepth) {
      return tokens_.Locate(token, InvalidError(token.text, " is not defined"));
    }
    name.text = name.text.substr(0, dot);
  }
}

absl::StatusOr<BodyParser::Variable> BodyParser::VariableOf(const Token& token) const {
  HONE_ASSIGN_OR_RETURN(std::string name, tokens_.Unquote(token));
  return Variable(absl::ascii_isdigit(token.text[1]), std::move(name));
}

void BodyParser::Bind(const Variable& variable, ValueId value) {
  scope_[variable].push_back(value);
  lets_.push_back(variable);
}

void BodyParser::Unbind(size_t kept) {
  for (; lets_.size() > kept; lets_.pop_back()) {
    const auto entry = scope_.find(lets_.back());
    entry->second.pop_back();
    if (entry->second.empty()) scope_.erase(entry);
  }
}

bool BodyParser::IsVisible(ValueId value) const {
  const ValueId block = function_[value].As<OpenNode>() != nullptr ? value : origins_[value].block;
  return block == kWholeBody || std::ranges::binary_search(open_blocks_, block);
}

ValueId BodyParser::Add(const Token& place, Node node, std::vector<ValueId> operands, Type type) {
  origins_.push_back(
      {place, open_blocks_.empty() ? kWholeBody : open_blocks_.back(), is_floating_});
  return function_.Add(std::move(node), std::move(operands), std::move(type));
}

ValueId BodyParser::Ascribe(const Token& place, ValueId value, const Type& type) {
  return type.IsUnknown() ? value : Add(place, DraftNode{}, {value}, type);
}

ValueId BodyParser::Open(const Token& place, bool is_function) {
  open_blocks_.push_back(Add(place, OpenNode{is_function}));
  is_floating_ = false;
  return open_blocks_.back();
}

ValueId BodyParser::Close(const Token& place, ValueId result) {
  const ValueId open = open_blocks_.back();
  open_blocks_.pop_back();
  is_floating_ = origins_[open].is_floating;
  return Add(place, CloseNode{}, {open, result});
}

void BodyParser::TakeSources(ValueId value) {
  const std::string_view sources = tokens_.Peek().sources;
  if (!sources.empty()) function_.bindings[value].sources = SplitSources(sources);
}

}  // namespace hone
