#include "compiler/graph/text/parse_terms.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "compiler/tensor/parse_workload.h"
#include "support/status.h"

namespace hone {
namespace {

constexpr size_t kMaxTypeVariables = 256;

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
  HONE_RETURN_IF_ERROR(tokens.Expect("["));
  HONE_RETURN_IF_ERROR(tokens.Expect("("));
  HONE_RETURN_IF_ERROR(tokens.ReadList(")", [&]() -> absl::Status {
    if (tokens.Sees("?") || tokens.Sees("meta")) {  // TVM keeps a named size in the metadata.
      tokens.SkipValue();
      shape.push_back(kOpenSize);
    } else {
      HONE_ASSIGN_OR_RETURN(shape.emplace_back(), ParseCount(tokens, "a size or '?'"));
    }
    return absl::OkStatus();
  }));
  HONE_RETURN_IF_ERROR(tokens.Expect(","));
  HONE_ASSIGN_OR_RETURN(const DType type, ParseElementType(tokens));
  HONE_RETURN_IF_ERROR(tokens.Expect("]"));
  return Type::Tensor(type, shape);
}

// The rest of a list whose items may hold lists.
template <typename Item>
absl::StatusOr<std::vector<Item>> ParseItems(TokenStream& tokens, std::string_view close,
                                             auto parse) {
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

absl::StatusOr<std::vector<std::string>> ParseTypeVariables(TokenStream& tokens, TypeScope& scope) {
  std::vector<std::string> names;
  if (!tokens.Accept("[")) return names;
  HONE_RETURN_IF_ERROR(tokens.ReadList("]", [&]() -> absl::Status {
    HONE_ASSIGN_OR_RETURN(const Token name, tokens.Expect(TokenKind::kWord, "a name such as A"));
    if (std::ranges::count(scope.variables, name.text) != 0) {
      return tokens.Locate(name, InvalidError(name.text, " is already a type parameter here"));
    }
    if (scope.variables.size() == kMaxTypeVariables) {
      return tokens.Locate(name, UnsupportedError("there are too many type parameters"));
    }
    scope.variables.push_back(names.emplace_back(name.text));
    return absl::OkStatus();
  }));
  return names;
}

absl::StatusOr<Type> ParseType(TokenStream& tokens, TypeScope& scope) {
  const auto parse_list = [&](std::string_view close) {
    return ParseItems<Type>(tokens, close, [&](TokenStream&) { return ParseType(tokens, scope); });
  };
  const std::string_view word = tokens.Peek().text;
  if (tokens.Accept("Tensor")) return ParseTensorType(tokens);
  if (tokens.Accept("_")) return Type::Unknown();
  if (tokens.Accept("(")) {
    HONE_ASSIGN_OR_RETURN(std::vector<Type> fields, parse_list(")"));
    return Type::Tuple(std::move(fields));
  }
  if (tokens.Accept("ref")) {
    HONE_RETURN_IF_ERROR(tokens.Expect("("));
    HONE_ASSIGN_OR_RETURN(const std::vector<Type> content, parse_list(")"));
    if (content.size() != 1) return tokens.Unexpected("one type in ref(...)");
    return Type::ReferenceTo(content[0]);
  }
  if (tokens.Accept("fn")) {
    HONE_ASSIGN_OR_RETURN(const std::vector<std::string> variables,
                          ParseTypeVariables(tokens, scope));
    HONE_RETURN_IF_ERROR(tokens.Expect("("));
    HONE_ASSIGN_OR_RETURN(std::vector<Type> parameters, parse_list(")"));
    HONE_RETURN_IF_ERROR(tokens.Expect("->"));
    Type result;
    HONE_RETURN_IF_ERROR(tokens.Nested([&]() -> absl::Status {
      HONE_ASSIGN_OR_RETURN(result, ParseType(tokens, scope));
      return absl::OkStatus();
    }));
    scope.variables.resize(scope.variables.size() - variables.size());
    return Type::FunctionOf(std::move(parameters), result, variables);
  }
  if (std::ranges::count(scope.variables, word) != 0)
    return Type::Variable(std::string(tokens.Next().text));
  if (scope.data_types.contains(word)) {
    tokens.Next();
    std::vector<Type> arguments;
    if (tokens.Accept("[")) {
      HONE_ASSIGN_OR_RETURN(arguments, parse_list("]"));
    }
    return Type::Data(std::string(word), std::move(arguments));
  }
  HONE_ASSIGN_OR_RETURN(const DType type, ParseElementType(tokens));
  return Type::Tensor(type, {});
}

absl::StatusOr<Attribute> ParseAttribute(TokenStream& tokens) {
  if (tokens.Accept("None") || tokens.Accept("nullptr")) return Attribute();
  if (tokens.Accept("True")) return Attribute(true);
  if (tokens.Accept("False")) return Attribute(false);
  if (tokens.Sees("[") || tokens.Sees("(")) {
    const std::string_view close = tokens.Next().text == "[" ? "]" : ")";
    HONE_ASSIGN_OR_RETURN(Attribute::List items,
                          ParseItems<Attribute>(tokens, close, ParseAttribute));
    return Attribute(std::move(items));
  }
  if (tokens.Peek().kind == TokenKind::kString) {
    HONE_ASSIGN_OR_RETURN(std::string text, tokens.Unquote(tokens.Next()));
    return Attribute(std::move(text));
  }
  if (tokens.Accept("size")) {
    HONE_RETURN_IF_ERROR(tokens.Expect("("));
    HONE_ASSIGN_OR_RETURN(const Token token, tokens.Expect(TokenKind::kString, "a formula"));
    HONE_ASSIGN_OR_RETURN(const std::string formula, tokens.Unquote(token));
    const absl::StatusOr<Size> size = ParseSize(formula);
    HONE_RETURN_IF_ERROR(tokens.Locate(token, size.status()));
    HONE_RETURN_IF_ERROR(tokens.Expect(")"));
    return Attribute(*size);
  }
  if (tokens.Sees("meta")) {
    return tokens.Locate(tokens.Peek(),
                         UnsupportedError("an attribute in the metadata is not supported"));
  }
  HONE_ASSIGN_OR_RETURN(const Number number, ParseNumber(tokens, "an attribute's value"));
  return IsFloat(number.type) ? Attribute(number.real) : Attribute(number.integer);
}

}  // namespace hone
