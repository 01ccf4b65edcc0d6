#include "compiler/graph/parse_terms.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "support/status.h"

namespace hone {
namespace {

struct Number {
  DType type;
  std::string_view digits;
  int64_t integer = 0;
  double real = 0;
};

absl::StatusOr<Number> ReadNumber(std::string_view text) {
  const size_t suffix = text.find_last_of("fi");
  const std::string_view digits = text.substr(0, suffix);
  const std::string_view bits = suffix == std::string_view::npos ? "" : text.substr(suffix + 1);
  const bool is_float = suffix != std::string_view::npos && text[suffix] == 'f';
  const std::optional<DType> type =
      ParseDType(absl::StrCat(is_float ? "float" : "int", bits.empty() ? "32" : bits));
  if (!type) return InvalidError("a number's suffix is one of i16, i32, i64, f, f16, f32 and f64");
  Number number{.type = *type, .digits = digits};
  if (is_float) {
    if (!absl::SimpleAtod(digits, &number.real)) return InvalidError("this is not a number");
    return number;
  }
  if (!absl::SimpleAtoi(digits, &number.integer)) {
    return InvalidError("this is not a 64-bit integer; a float needs a suffix, as in 1.5f");
  }
  if (WrapInteger(number.type, number.integer) != number.integer) {
    if (!bits.empty()) return InvalidError("this does not fit in ", DTypeName(number.type));
    number.type = DType::kInt64;
  }
  return number;
}

absl::StatusOr<Number> ParseNumber(TokenStream& tokens, std::string_view what) {
  HONE_ASSIGN_OR_RETURN(const Token token, tokens.Expect(TokenKind::kNumber, what));
  absl::StatusOr<Number> number = ReadNumber(token.text);
  HONE_RETURN_IF_ERROR(tokens.Locate(token, number.status()));
  return number;
}

absl::StatusOr<DType> ParseElementType(TokenStream& tokens) {
  const std::string_view name = tokens.Peek().text;
  const std::optional<DType> type = name == "int" ? DType::kInt32 : ParseDType(name);
  if (!type) return tokens.Unexpected("a type such as float32 or Tensor[(2, 3), float32]");
  tokens.Next();
  return *type;
}

absl::StatusOr<Type> ParseTensorType(TokenStream& tokens) {
  Shape shape;
  int64_t symbols = 0;
  HONE_RETURN_IF_ERROR(tokens.Expect("["));
  HONE_RETURN_IF_ERROR(tokens.Expect("("));
  HONE_RETURN_IF_ERROR(tokens.ReadList(")", [&]() -> absl::Status {
    if (tokens.Sees("meta")) return BeyondDataflow(tokens, tokens.Peek(), "a named dimension");
    if (tokens.Accept("?")) {
      shape.push_back(SymbolicDimension(symbols++));
    } else {
      HONE_ASSIGN_OR_RETURN(shape.emplace_back(), ParseCount(tokens, "a size or '?'"));
    }
    return absl::OkStatus();
  }));
  HONE_RETURN_IF_ERROR(tokens.Expect(","));
  HONE_ASSIGN_OR_RETURN(const DType type, ParseElementType(tokens));
  HONE_RETURN_IF_ERROR(tokens.Expect("]"));
  return Type::Tensor(type, std::move(shape));
}

// The rest of a list whose items may hold lists.
template <typename Item>
absl::StatusOr<std::vector<Item>> ParseItems(TokenStream& tokens, std::string_view close,
                                             absl::StatusOr<Item> (*parse)(TokenStream&)) {
  std::vector<Item> items;
  const auto parse_item = [&]() -> absl::Status {
    HONE_ASSIGN_OR_RETURN(Item item, parse(tokens));
    items.push_back(std::move(item));
    return absl::OkStatus();
  };
  HONE_RETURN_IF_ERROR(tokens.Nested([&] { return tokens.ReadList(close, parse_item); }));
  return items;
}

}  // namespace

absl::StatusOr<Array> ParseLiteral(TokenStream& tokens) {
  if (tokens.Sees("True") || tokens.Sees("False")) {
    const int64_t truth = tokens.Next().text == "True" ? 1 : 0;
    return Array::FromInts(DType::kBool, {}, {&truth, 1});
  }
  HONE_ASSIGN_OR_RETURN(Number number, ParseNumber(tokens, "a number"));
  if (!IsFloat(number.type)) return Array::FromInts(number.type, {}, {&number.integer, 1});
  // Going through double could round twice.
  if (float real = 0; number.type == DType::kFloat32 && absl::SimpleAtof(number.digits, &real)) {
    number.real = real;
  }
  return Array::FromFloats(number.type, {}, {&number.real, 1});
}

absl::StatusOr<int64_t> ParseCount(TokenStream& tokens, std::string_view what) {
  const Token& token = tokens.Peek();
  HONE_ASSIGN_OR_RETURN(const Number number, ParseNumber(tokens, what));
  if (IsFloat(number.type) || number.integer < 0) {
    return tokens.Locate(token, InvalidError("expected ", what, ", but found ", token.text));
  }
  return number.integer;
}

absl::StatusOr<Type> ParseType(TokenStream& tokens) {
  if (tokens.Accept("Tensor")) return ParseTensorType(tokens);
  if (tokens.Accept("(")) {
    HONE_ASSIGN_OR_RETURN(std::vector<Type> fields, ParseItems(tokens, ")", ParseType));
    return Type::Tuple(std::move(fields));
  }
  if (tokens.Sees("fn")) return BeyondDataflow(tokens, tokens.Peek(), "a function type");
  if (tokens.Sees("ref")) return BeyondDataflow(tokens, tokens.Peek(), "a reference");
  if (tokens.Sees("[", 1)) return BeyondDataflow(tokens, tokens.Peek(), "a data type");
  HONE_ASSIGN_OR_RETURN(const DType type, ParseElementType(tokens));
  return Type::Tensor(type, {});
}

bool Matches(const Type& actual, const Type& declared) {
  if (actual.IsTensor() != declared.IsTensor()) return false;
  if (actual.IsTuple()) return std::ranges::equal(actual.fields(), declared.fields(), Matches);
  return actual.dtype() == declared.dtype() &&
         std::ranges::equal(actual.shape(), declared.shape(), [](int64_t size, int64_t expected) {
           return size == expected || IsSymbolic(expected);
         });
}

absl::StatusOr<Attribute> ParseAttribute(TokenStream& tokens) {
  if (tokens.Accept("None") || tokens.Accept("nullptr")) return Attribute();
  if (tokens.Accept("True")) return Attribute(true);
  if (tokens.Accept("False")) return Attribute(false);
  if (tokens.Sees("[") || tokens.Sees("(")) {
    const std::string_view close = tokens.Next().text == "[" ? "]" : ")";
    HONE_ASSIGN_OR_RETURN(Attribute::List items, ParseItems(tokens, close, ParseAttribute));
    return Attribute(std::move(items));
  }
  if (tokens.Peek().kind == TokenKind::kString) {
    HONE_ASSIGN_OR_RETURN(std::string text, tokens.Unquote(tokens.Next()));
    return Attribute(std::move(text));
  }
  if (tokens.Sees("meta")) {
    return tokens.Locate(tokens.Peek(),
                         UnsupportedError("an attribute in the metadata is not supported"));
  }
  HONE_ASSIGN_OR_RETURN(const Number number, ParseNumber(tokens, "an attribute's value"));
  return IsFloat(number.type) ? Attribute(number.real) : Attribute(number.integer);
}

absl::Status BeyondDataflow(const TokenStream& tokens, const Token& token, std::string_view what) {
  return tokens.Locate(
      token, UnsupportedError(what, " is not supported: hone reads the dataflow part of Relay"));
}

}  // namespace hone
