#include "compiler/frontend/torch/value.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/interpreter/interpreter.h"

namespace hone::frontend::torch {
namespace {

using enum Op;

struct NumberOperator {
  enum class Gives : uint8_t { kLikeOperands, kTruth, kInteger, kReal };

  std::string_view name;
  size_t arity;
  Op op;  // On float64, or on booleans if it is logical.
  Gives gives;
  Size (*on_sizes)(const Size& a, const Size& b) = nullptr;
};

Size Itself(const Size& a, const Size& /*b*/) { return a; }

using enum NumberOperator::Gives;

constexpr auto kNumberOperators = std::to_array<NumberOperator>({
    {"add", 2, kAdd, kLikeOperands, [](const Size& a, const Size& b) { return a + b; }},
    {"sub", 2, kSubtract, kLikeOperands, [](const Size& a, const Size& b) { return a - b; }},
    {"mul", 2, kMultiply, kLikeOperands, [](const Size& a, const Size& b) { return a * b; }},
    {"floordiv", 2, kFloorDivide, kLikeOperands,
     [](const Size& a, const Size& b) { return FloorDiv(a, b); }},
    {"mod", 2, kFloorMod, kLikeOperands,
     [](const Size& a, const Size& b) { return FloorMod(a, b); }},
    {"max", 2, kMaximum, kLikeOperands, [](const Size& a, const Size& b) { return Max(a, b); }},
    {"min", 2, kMinimum, kLikeOperands, [](const Size& a, const Size& b) { return Min(a, b); }},
    {"neg", 1, kNegative, kLikeOperands, [](const Size& a, const Size&) { return -a; }},
    {"abs", 1, kAbs, kLikeOperands, [](const Size& a, const Size&) { return Max(a, -a); }},
    {"pos", 1, kCopy, kLikeOperands, Itself},
    {"pow", 2, kPower, kLikeOperands},
    {"truediv", 2, kDivide, kReal},
    {"sqrt", 1, kSqrt, kReal},
    {"float", 1, kCopy, kReal},
    {"int", 1, kCopy, kInteger, Itself},
    {"trunc", 1, kCopy, kInteger, Itself},
    {"floor", 1, kFloor, kInteger, Itself},
    {"ceil", 1, kCeil, kInteger, Itself},
    {"round", 1, kRoundEven, kInteger, Itself},
    {"eq", 2, kEqual, kTruth, [](const Size& a, const Size& b) { return (a - b).IfZero(1, 0); }},
    {"ne", 2, kNotEqual, kTruth, [](const Size& a, const Size& b) { return (a - b).IfZero(0, 1); }},
    {"lt", 2, kLess, kTruth, [](const Size& a, const Size& b) { return (b - a).IfPositive(1, 0); }},
    {"le", 2, kLessEqual, kTruth,
     [](const Size& a, const Size& b) { return (a - b).IfPositive(0, 1); }},
    {"gt", 2, kGreater, kTruth,
     [](const Size& a, const Size& b) { return (a - b).IfPositive(1, 0); }},
    {"ge", 2, kGreaterEqual, kTruth,
     [](const Size& a, const Size& b) { return (b - a).IfPositive(0, 1); }},
    {"and_", 2, kLogicalAnd, kTruth, [](const Size& a, const Size& b) { return Min(a, b); }},
    {"or_", 2, kLogicalOr, kTruth, [](const Size& a, const Size& b) { return Max(a, b); }},
    {"not", 1, kLogicalNot, kTruth, [](const Size& a, const Size&) { return a.IfZero(1, 0); }},
});

const NumberOperator* FindNumberOperator(std::string_view name) {
  const auto* found = std::ranges::find(kNumberOperators, name, &NumberOperator::name);
  return found == kNumberOperators.end() ? nullptr : found;
}

Value::Kind KindOfResult(const NumberOperator& row, bool takes_sizes) {
  if (row.gives == kTruth) return Value::Kind::kBool;
  return row.gives == kInteger || (row.gives == kLikeOperands && takes_sizes) ? Value::Kind::kInt
                                                                              : Value::Kind::kFloat;
}

Value Fold(Op op, DType type, const std::vector<Value>& operands, Value::Kind kind) {
  std::vector<Array> arrays;
  for (const Value& operand : operands)
    arrays.push_back(Array::FromFloats(type, {}, std::array{operand.KnownNumber().value_or(0)}));
  const double result = Must(interpreter::InterpretCall({op, {}}, arrays))[0].GetFloat(0);
  if (kind == Value::Kind::kFloat) return Value::Real(result);
  Expect(std::abs(result) < 0x1p62, "a number is too large for a size");
  const auto whole = static_cast<int64_t>(result);
  return kind == Value::Kind::kBool ? Value::Truth(whole) : Value(Size(whole));
}

}  // namespace

Term Converted(NetworkWriter& writer, const Value& value, DType type) {
  Expect(value.IsNumber() || value.IsTensor(), "it lacks a tensor or a number");
  if (value.IsSize()) return {writer, writer.SizeScalar(type, value.integer)};
  if (!value.computed && IsFloat(type)) return {writer, writer.Scalar(type, value.real)};
  const Term given(writer,
                   value.computed ? *value.computed : writer.Scalar(DType::kFloat64, value.real));
  // Floats wrap round into narrow integers, where hone's cast would saturate.
  const bool wraps = IsFloat(given->dtype()) && IsInteger(type) && ByteWidth(type) < 4;
  return (wraps ? given.Cast(DType::kInt32) : given).Cast(type);
}

bool IsOperatorOnNumbers(std::string_view name) {
  return name == "ite" || name == "sum" || FindNumberOperator(name) != nullptr;
}

Value ApplyToNumbers(NetworkWriter& writer, std::string_view name,
                     const std::vector<Value>& operands) {
  if (name == "sum") {
    Value sum = Size(0);
    for (const Value& term :
         operands.size() == 1 && !operands[0].IsNumber() ? operands[0].items : operands)
      sum = ApplyToNumbers(writer, "add", {sum, term});
    return sum;
  }
  Expect(std::ranges::all_of(operands, &Value::IsNumber), "it takes numbers");
  const bool takes_sizes = std::ranges::all_of(operands, &Value::IsSize);
  if (name == "ite") {
    RefuseIf(!takes_sizes, "a choice among floats");
    Value choice = operands.at(1);
    choice.integer = operands[0].integer.IfZero(operands.at(2).integer, choice.integer);
    return choice;
  }
  const NumberOperator* row = FindNumberOperator(name);
  RefuseIf(row == nullptr, "the function ", name);
  Expect(operands.size() == row->arity, "it takes ", row->arity, " numbers");
  const bool is_logical = row->op == kLogicalAnd || row->op == kLogicalOr || row->op == kLogicalNot;
  RefuseIf(is_logical && row->arity == 2 &&
               (operands[0].kind != Value::Kind::kBool || operands[1].kind != Value::Kind::kBool),
           "the bits of sizes");
  const Value::Kind kind = KindOfResult(*row, takes_sizes);
  if (takes_sizes && row->on_sizes != nullptr) {
    constexpr int kLargestFormula = 200;
    Size result = row->on_sizes(operands.front().integer, operands.back().integer);
    // A formula would otherwise double with each operator.
    if (result.Complexity() > kLargestFormula)
      result = Must(writer.SizesIn(writer.SizeVector({result})))[0];
    return kind == Value::Kind::kBool ? Value::Truth(result) : Value(result);
  }
  const DType type = is_logical ? DType::kBool : DType::kFloat64;
  if (std::ranges::all_of(operands,
                          [](const Value& operand) { return operand.KnownNumber().has_value(); }))
    return Fold(row->op, type, operands, kind);
  std::vector<NetworkWriter::Operand> scalars;
  for (const Value& operand : operands) scalars.emplace_back(Converted(writer, operand, type));
  const ValueOr result = writer.Call(row->op, scalars);
  if (kind != Value::Kind::kInt) return Value::Computed(kind, result);
  return Must(writer.SizesIn(writer.Cast(result, DType::kInt64)))[0];
}

}  // namespace hone::frontend::torch
