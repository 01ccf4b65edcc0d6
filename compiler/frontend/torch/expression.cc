#include "compiler/frontend/torch/expression.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"

namespace hone::frontend::torch {
namespace {

struct Infix {
  std::string_view sign;
  std::string_view name;
  int binding;
};

constexpr int kBindingOfNot = 3;
constexpr int kBindingOfComparisons = 4;
constexpr int kBindingOfSigns = 7;
constexpr int kDeepestExpression = 100;

// A sign comes before those that it starts with.
constexpr auto kInfixes = std::to_array<Infix>({
    {"or", "or_", 1},
    {"and", "and_", 2},
    {"==", "eq", 4},
    {"!=", "ne", 4},
    {"<=", "le", 4},
    {">=", "ge", 4},
    {"<", "lt", 4},
    {">", "gt", 4},
    {"+", "add", 5},
    {"-", "sub", 5},
    {"**", "pow", 8},
    {"*", "mul", 6},
    {"//", "floordiv", 6},
    {"/", "truediv", 6},
    {"%", "mod", 6},
});

class ExpressionReader {
 public:
  ExpressionReader(NetworkWriter& writer, std::string_view text, const Names& names)
      : writer_(writer), names_(names), whole_(text), rest_(text) {}

  Value ReadAll() {
    Value value = Read(0);
    Need(absl::StripAsciiWhitespace(rest_).empty());
    return value;
  }

 private:
  void Need(bool holds) const {
    constexpr size_t kLongestShown = 200;
    RefuseIf(!holds, "the condition on sizes `", whole_.substr(0, kLongestShown),
             "`; export it with fixed sizes");
  }

  bool Take(std::string_view text) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, text);
  }

  // A name or a number.
  std::string Word() {
    Take("");
    const auto is_inside = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.'; };
    const auto length =
        static_cast<size_t>(std::ranges::find_if_not(rest_, is_inside) - rest_.begin());
    Need(length > 0);
    return std::string(std::exchange(rest_, rest_.substr(length)).substr(0, length));
  }

  std::string Key() {
    if (!Take("'")) return Word();
    const size_t length = rest_.find('\'');
    Need(length != std::string_view::npos);
    return std::string(std::exchange(rest_, rest_.substr(length + 1)).substr(0, length));
  }

  // Takes the operators that bind more tightly than this.
  Value Read(int binding) {
    Need(++depth_ < kDeepestExpression);
    Value left = Operand();
    std::optional<Value> compared;  // In a < b < c, b.
    while (true) {
      Take("");
      const auto* infix = std::ranges::find_if(
          kInfixes, [&](const Infix& one) { return rest_.starts_with(one.sign); });
      if (infix == kInfixes.end() || infix->binding <= binding) break;
      Take(infix->sign);
      const Value right = Read(infix->binding);
      const bool compares = infix->binding == kBindingOfComparisons;
      left = compares && compared ? Apply("and_", {left, Apply(infix->name, {*compared, right})})
                                  : Apply(infix->name, {left, right});
      compared = compares ? std::optional(right) : std::nullopt;
    }
    --depth_;
    return left;
  }

  Value Operand() {
    if (Take("not ")) return Apply("not", {Read(kBindingOfNot)});
    if (Take("-")) return Apply("neg", {Read(kBindingOfSigns)});
    if (Take("(")) {
      Value inner = Read(0);
      Need(Take(")"));
      return inner;
    }
    const std::string word = Word();
    if (int64_t integer = 0; absl::SimpleAtoi(word, &integer)) return Size(integer);
    if (double real = 0; absl::SimpleAtod(word, &real)) return Value::Real(real);
    if (word == "True" || word == "False") return Value::Truth(word == "True" ? 1 : 0);
    return word == "L" ? Input() : Function(word);
  }

  Value Input() {
    Path path;
    while (Take("[")) {
      path.push_back(Key());
      Need(Take("]"));
    }
    Value input = names_.input(path);
    Need(!input.IsNone());
    if (!input.computed || !input.IsTensor()) return input;
    size_t axis = 0;
    Need(Take(".size()[") && absl::SimpleAtoi(Word(), &axis) && Take("]"));
    return input.computed->sizes().at(axis);
  }

  Value Function(std::string_view name) {
    Need(Take("("));
    if (name == "Symbol") {
      const std::string symbol = Key();
      rest_.remove_prefix(std::min(rest_.find(')'), rest_.size()));  // Its assumptions.
      Need(Take(")"));
      return names_.symbol(symbol);
    }
    std::vector<Value> operands = {Read(0)};
    while (Take(",")) operands.push_back(Read(0));
    Need(Take(")"));
    if (name == "Integer") return operands[0];
    const std::string function = absl::AsciiStrToLower(
        absl::StripPrefix(absl::StripPrefix(name.substr(name.rfind('.') + 1), "_"), "sym_"));
    Need(IsOperatorOnNumbers(function));
    if (operands.size() <= 2 || function == "ite") return Apply(function, operands);
    Value result = operands[0];
    for (size_t i = 1; i < operands.size(); ++i) result = Apply(function, {result, operands[i]});
    return result;
  }

  Value Apply(std::string_view name, const std::vector<Value>& operands) {
    return ApplyToNumbers(writer_, name, operands);
  }

  NetworkWriter& writer_;
  const Names& names_;
  std::string_view whole_;
  std::string_view rest_;
  int depth_ = 0;
};

}  // namespace

Value EvaluateExpression(NetworkWriter& writer, std::string_view text, const Names& names) {
  return ExpressionReader(writer, text, names).ReadAll();
}

}  // namespace hone::frontend::torch
