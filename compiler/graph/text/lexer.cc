#include "compiler/graph/text/lexer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "support/status.h"

namespace hone {
namespace {

constexpr int kMaxNesting = 200;
constexpr size_t kShownBytes = 60;  // Of a long line, on each side of an error.
constexpr size_t kUnclosed = std::string_view::npos;

char CharAt(std::string_view text, size_t i) { return i < text.size() ? text[i] : '\0'; }
bool IsDigit(char c) { return absl::ascii_isdigit(c); }
bool IsNameChar(char c) { return absl::ascii_isalnum(c) || c == '_'; }
bool ContinuesUtf8(char c) { return (static_cast<unsigned char>(c) & 0xc0U) == 0x80U; }

// These measure the token at the start of `text`.

size_t CommentLength(std::string_view text) {
  int depth = 0;
  for (size_t i = 0; i + 1 < text.size(); ++i) {
    const std::string_view pair = text.substr(i, 2);
    if (pair != "/*" && pair != "*/") continue;
    depth += pair == "/*" ? 1 : -1;
    if (depth == 0) return i + 2;
    ++i;
  }
  return kUnclosed;
}

size_t StringLength(std::string_view text) {
  for (size_t i = 1; i < text.size() && text[i] != '\n'; ++i) {
    if (text[i] == '"') return i + 1;
    if (text[i] == '\\') ++i;
  }
  return kUnclosed;
}

// TVM prints names as the model had them: input.1, dense/kernel:0, onnx::Conv_12.
size_t NameLength(std::string_view text) {
  size_t i = 0;
  while (true) {
    const char c = CharAt(text, i);
    const char next = CharAt(text, i + 1);
    if (c == ':' && next == ':') {
      i += 2;
    } else if (IsNameChar(c) || (c == ':' && IsDigit(next)) ||
               ((c == '.' || c == '/') && IsNameChar(next))) {
      ++i;
    } else {
      return i;
    }
  }
}

size_t NumberLength(std::string_view text) {
  size_t i = 1;
  while (IsNameChar(CharAt(text, i)) || CharAt(text, i) == '.' ||
         ((CharAt(text, i) == '-' || CharAt(text, i) == '+') &&
          absl::ascii_tolower(text[i - 1]) == 'e')) {
    ++i;
  }
  return i;
}

bool StartsNumber(std::string_view text) {
  absl::ConsumePrefix(&text, "-");
  return IsDigit(CharAt(text, 0)) || text.starts_with("inff");
}

struct Lexeme {
  TokenKind kind;
  size_t length;
};

Lexeme Measure(std::string_view text) {
  const char first = text[0];
  const std::string_view rest = text.substr(1);
  if (first == '"') return {TokenKind::kString, StringLength(text)};
  if (first == '%' || first == '@') {
    const size_t name = rest.starts_with('"') ? StringLength(rest) : NameLength(rest);
    const TokenKind kind = first == '%' ? TokenKind::kLocal : TokenKind::kGlobal;
    if (name > 0) return {kind, name == kUnclosed ? kUnclosed : name + 1};
  }
  if (StartsNumber(text)) return {TokenKind::kNumber, NumberLength(text)};
  if (IsNameChar(first)) return {TokenKind::kWord, NameLength(text)};
  if (first == '.' && IsDigit(CharAt(rest, 0))) {
    return {TokenKind::kField, std::min(text.find_first_not_of("0123456789", 1), text.size())};
  }
  for (const std::string_view pair : {"->", "=>", "==", "!=", "<=", ">="}) {
    if (text.starts_with(pair)) return {TokenKind::kPunctuation, 2};
  }
  return {TokenKind::kPunctuation, 1};
}

size_t CountCharacters(std::string_view text) {
  return text.size() - std::ranges::count_if(text, ContinuesUtf8);
}

// The line, or the part of it near `offset`, with a caret under that place.
std::string ShowLine(std::string_view line, size_t offset) {
  size_t begin = offset - std::min(offset, kShownBytes);
  size_t end = std::min(line.size(), offset + kShownBytes);
  while (begin < offset && ContinuesUtf8(line[begin])) ++begin;
  while (end > offset && ContinuesUtf8(CharAt(line, end))) --end;
  std::string shown(line.substr(begin, end - begin));
  std::ranges::replace_if(shown, [](char c) { return absl::ascii_iscntrl(c); }, ' ');
  const std::string_view lead = begin > 0 ? "  ..." : "  ";
  const size_t indent = lead.size() + CountCharacters(line.substr(begin, offset - begin));
  return absl::StrCat(lead, absl::StripTrailingAsciiWhitespace(shown),
                      end < line.size() ? "...\n" : "\n", std::string(indent, ' '), "^");
}

}  // namespace

absl::StatusOr<TokenStream> TokenStream::Read(std::string_view text, std::string file_name) {
  absl::ConsumePrefix(&text, "\xef\xbb\xbf");
  TokenStream stream;
  stream.text_ = text;
  stream.file_name_ = std::move(file_name);
  const auto error = [&](std::string_view message) {
    return stream.Locate({.text = text}, InvalidError(message));
  };
  std::string_view sources;
  std::string_view type;
  while (!(text = absl::StripLeadingAsciiWhitespace(text)).empty()) {
    if (std::string_view json = text;
        absl::ConsumePrefix(&json, "#[metadata]") || absl::ConsumePrefix(&json, "METADATA:")) {
      stream.metadata_ = absl::StripAsciiWhitespace(json);
      break;
    }
    size_t length = 0;
    if (text.starts_with("//")) {
      length = std::min(text.find_first_of("\r\n"), text.size());
    } else if (text.starts_with("/*")) {
      length = CommentLength(text);
      if (length == kUnclosed) return error("this comment does not end");
      std::string_view comment = text.substr(0, length - 2);
      if (absl::ConsumePrefix(&comment, "/* from ")) sources = comment;
      if (absl::ConsumePrefix(&comment, "/* ty=")) type = comment;
    } else {
      if (!absl::ascii_isgraph(text[0])) return error("this character is not part of Relay text");
      const Lexeme lexeme = Measure(text);
      length = lexeme.length;
      if (length == kUnclosed) return error("this string does not end");
      stream.tokens_.push_back({lexeme.kind, text.substr(0, length), std::exchange(sources, {}),
                                std::exchange(type, {})});
    }
    text.remove_prefix(length);
  }
  stream.tokens_.push_back({.kind = TokenKind::kEnd, .text = text.substr(0, 0)});
  return stream;
}

const Token& TokenStream::Peek(size_t ahead) const {
  return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

const Token& TokenStream::Next() {
  const Token& token = Peek();
  ++next_;
  return token;
}

void TokenStream::SkipValue() {
  for (int64_t depth = 0; Peek().kind != TokenKind::kEnd; Next()) {
    const std::string_view text = Peek().text;
    if (depth <= 0 && (text == "," || text == ":" || text == ")")) return;
    if (text == "(" || text == "[" || text == "{") ++depth;
    if (text == ")" || text == "]" || text == "}") --depth;
  }
}

bool TokenStream::Accept(std::string_view text) {
  if (!Sees(text)) return false;
  ++next_;
  return true;
}

absl::Status TokenStream::Expect(std::string_view text) {
  return Accept(text) ? absl::OkStatus() : Unexpected(absl::StrCat("'", text, "'"));
}

absl::StatusOr<Token> TokenStream::Expect(TokenKind kind, std::string_view what) {
  if (Peek().kind != kind) return Unexpected(what);
  return Next();
}

absl::Status TokenStream::ReadList(std::string_view close, absl::FunctionRef<absl::Status()> item) {
  while (!Accept(close)) {
    HONE_RETURN_IF_ERROR(item());
    if (!Accept(",") && !Sees(close)) return Unexpected(absl::StrCat("',' or '", close, "'"));
  }
  return absl::OkStatus();
}

absl::Status TokenStream::Nested(absl::FunctionRef<absl::Status()> step) {
  if (depth_ == kMaxNesting) {
    return Locate(Peek(), UnsupportedError("this is nested more than ", kMaxNesting,
                                           " deep; name its parts with let"));
  }
  ++depth_;
  absl::Status status = step();
  --depth_;
  return status;
}

absl::StatusOr<std::string> TokenStream::Unquote(const Token& token) const {
  const std::string_view text = token.text.substr(token.kind == TokenKind::kString ? 0 : 1);
  if (!text.starts_with('"')) return std::string(text);
  std::string result;
  if (absl::CUnescape(text.substr(1, text.size() - 2), &result)) return result;
  return Locate(token, InvalidError("this string has a bad escape; write a backslash as \\\\"));
}

absl::Status TokenStream::Locate(const Token& token, const absl::Status& status) const {
  if (status.ok()) return status;
  const std::string_view before = text_.substr(0, token.text.data() - text_.data());
  const size_t start = before.rfind('\n') + 1;  // 0 on the first line.
  std::string_view line = text_.substr(start, text_.find('\n', before.size()) - start);
  const size_t offset = before.size() - start;
  if (line.size() > offset) absl::ConsumeSuffix(&line, "\r");
  return {status.code(), absl::StrCat(file_name_, ":", std::ranges::count(before, '\n') + 1, ":",
                                      CountCharacters(before.substr(start)) + 1, ": ",
                                      status.message(), "\n", ShowLine(line, offset))};
}

absl::Status TokenStream::Unexpected(std::string_view expected) const {
  const Token& token = Peek();
  const std::string found = token.kind == TokenKind::kEnd
                                ? "the text ends"
                                : absl::StrCat("found '", token.text.substr(0, kShownBytes), "'");
  return Locate(token, InvalidError("expected ", expected, ", but ", found));
}

std::vector<std::string> SplitSources(std::string_view sources) {
  std::vector<std::string> names;
  while (!(sources = absl::StripLeadingAsciiWhitespace(sources)).empty()) {
    const size_t length = sources.starts_with('"') ? StringLength(sources) : kUnclosed;
    if (length == kUnclosed) return {};
    if (!absl::CUnescape(sources.substr(1, length - 2), &names.emplace_back())) return {};
    sources.remove_prefix(length);
    absl::ConsumePrefix(&sources, ",");
  }
  return names;
}

}  // namespace hone
