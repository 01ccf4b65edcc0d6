// Splits Relay text into tokens, and words errors at them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace hone {

enum class TokenKind : uint8_t {
  kEnd,
  kWord,    // A keyword, a type or an operator: def, float32, nn.relu.
  kLocal,   // %x, %7, %"any name". An unquoted one takes in dots: %input.1, but also %pair.0.
  kGlobal,  // @main
  kNumber,  // With its sign and suffix.
  kString,
  kField,  // .0
  kPunctuation,
};

struct Token {
  TokenKind kind;
  std::string_view text;
  // The strings in a comment /* from "a", "b" */ just before this token.
  std::string_view sources;
  // Likewise, what follows "ty=" in TVM's comment.
  std::string_view type;
};

class TokenStream {
 public:
  // Reads up to the metadata section. The text must outlive the stream.
  static absl::StatusOr<TokenStream> Read(std::string_view text, std::string file_name);

  // The section's JSON, or nothing. The last token marks its place.
  std::string_view metadata() const { return metadata_; }
  std::span<const Token> tokens() const { return tokens_; }

  const Token& Peek(size_t ahead = 0) const;
  const Token& Next();
  size_t position() const { return next_; }
  void Seek(size_t position) { next_ = position; }
  // Up to the next ',', ':' or ')' that is outside brackets.
  void SkipValue();
  bool Sees(std::string_view text, size_t ahead = 0) const { return Peek(ahead).text == text; }
  bool Accept(std::string_view text);
  absl::Status Expect(std::string_view text);
  absl::StatusOr<Token> Expect(TokenKind kind, std::string_view what);
  // Calls `item` for each one of a list that commas separate, and takes the closing token.
  absl::Status ReadList(std::string_view close, absl::FunctionRef<absl::Status()> item);
  // Runs a step that may recurse, and refuses to nest deeply.
  absl::Status Nested(absl::FunctionRef<absl::Status()> step);

  // The text of a string, or the name after % or @.
  absl::StatusOr<std::string> Unquote(const Token& token) const;

  // Puts the place before a failure's message, and the source line after it.
  absl::Status Locate(const Token& token, const absl::Status& status) const;
  // At the next token.
  absl::Status Unexpected(std::string_view expected) const;

 private:
  std::string_view text_;
  std::string file_name_;
  std::vector<Token> tokens_;
  std::string_view metadata_;
  size_t next_ = 0;
  int depth_ = 0;
};

// The names in Token::sources. None if the comment turns out to be prose.
std::vector<std::string> SplitSources(std::string_view sources);

}  // namespace hone
