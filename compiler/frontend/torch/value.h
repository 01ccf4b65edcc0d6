// What an argument or a result of a node is while the graph is written.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "compiler/frontend/formulas/refusal.h"
#include "compiler/frontend/torch/memory.h"

namespace hone::frontend::torch {

struct Value {
  enum class Kind : uint8_t { kNone, kBool, kInt, kFloat, kTensor, kText, kList, kGraph };

  Value() = default;
  // NOLINTBEGIN(google-explicit-constructor): converters return these as they are.
  Value(const Size& integer) : kind(Kind::kInt), integer(integer) {}
  Value(const ValueOr& tensor) : kind(Kind::kTensor), computed(Must(tensor)) {}
  Value(const std::vector<Term>& tensors)
      : kind(Kind::kList), items(tensors.begin(), tensors.end()) {}
  // NOLINTEND(google-explicit-constructor)

  static Value Truth(const Size& zero_or_one) {
    Value value(zero_or_one);
    value.kind = Kind::kBool;
    return value;
  }
  static Value Real(double real) {
    Value value;
    value.kind = Kind::kFloat;
    value.real = real;
    return value;
  }
  // A Python number that only the run knows.
  static Value Computed(Kind kind, const ValueOr& scalar) {
    Value value(scalar);
    value.kind = kind;
    return value;
  }

  bool IsNone() const { return kind == Kind::kNone; }
  bool IsTensor() const { return kind == Kind::kTensor; }
  bool IsNumber() const {
    return kind == Kind::kBool || kind == Kind::kInt || kind == Kind::kFloat;
  }
  // For an integer or a boolean, whether `integer` has it.
  bool IsSize() const { return (kind == Kind::kBool || kind == Kind::kInt) && !computed; }
  std::optional<double> KnownNumber() const {
    if (IsSize() && integer.IsFixed()) return static_cast<double>(integer.value());
    return kind == Kind::kFloat && !computed ? std::optional(real) : std::nullopt;
  }

  Kind kind = Kind::kNone;
  Size integer;
  double real = 0;
  std::optional<TypedValue> computed;
  bool is_complex = false;
  Tensor* tensor = nullptr;  // Where `computed` was read from.
  std::string text;
  std::vector<Value> items;
  const Graph* graph = nullptr;
};

// A number or a tensor, as a tensor of this type.
Term Converted(NetworkWriter& writer, const Value& value, DType type);

// Python's operators on numbers, by their names in its modules `operator` and `math`.
Value ApplyToNumbers(NetworkWriter& writer, std::string_view name,
                     const std::vector<Value>& operands);
bool IsOperatorOnNumbers(std::string_view name);

}  // namespace hone::frontend::torch
