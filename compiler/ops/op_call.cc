#include "compiler/ops/op_call.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_join.h"
#include "compiler/ops/indexing.h"
#include "support/status.h"

namespace hone::ops {
namespace {

absl::StatusOr<int> ResolveAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    return InvalidError("axis ", axis, " is out of range for ", rank, " dimensions");
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace

Sizes OpCall::shape(size_t operand) const { return ToSizes(operands_[operand].shape); }

absl::Status OpCall::ExpectType(size_t operand, Domain domain) const {
  const DType type = operands_[operand].type;
  const auto expect = [&](bool holds, std::string_view what) {
    if (holds) return absl::OkStatus();
    return InvalidError("operand ", operand + 1, " must hold ", what, ", not ", DTypeName(type));
  };
  switch (domain) {
    case Domain::kBooleans:
      return expect(type == DType::kBool, "booleans");
    case Domain::kBits:
      return expect(!IsFloat(type), "integers or booleans");
    case Domain::kIntegers:
      return expect(IsInteger(type), "integers");
    case Domain::kNumbers:
      return expect(type != DType::kBool, "numbers");
    case Domain::kFloats:
      return expect(IsFloat(type), "floats");
    case Domain::kAny:
      break;
  }
  return absl::OkStatus();
}

absl::Status OpCall::ExpectRank(size_t operand, int rank) const {
  if (operands_[operand].rank() == rank) return absl::OkStatus();
  return InvalidError("operand ", operand + 1, " must have ", rank,
                      " dimensions, but its shape is ", DescribeShape(shape(operand)));
}

absl::Status OpCall::ExpectShape(size_t operand, const Sizes& expected) const {
  if (checks_.Equal(shape(operand), expected)) return absl::OkStatus();
  return InvalidError("operand ", operand + 1, " must have shape ", DescribeShape(expected),
                      ", not ", DescribeShape(shape(operand)));
}

absl::Status OpCall::ExpectSameType(size_t first) const {
  for (const TensorRef& operand : operands_.subspan(first)) {
    if (operand.type != operands_[first].type) {
      return InvalidError("the operands mix ", DTypeName(operands_[first].type), " and ",
                          DTypeName(operand.type), "; cast one of them");
    }
  }
  return absl::OkStatus();
}

const Attribute& OpCall::Raw(std::string_view name) {
  read_.emplace_back(name);
  return node_.attributes[name];
}

absl::Status OpCall::Mistyped(std::string_view name, std::string_view expected) const {
  if (!Has(name)) return InvalidError("attribute ", name, " is missing");
  return InvalidError("attribute ", name, " must be ", expected, ", not ",
                      ToString(node_.attributes[name]));
}

absl::StatusOr<bool> OpCall::Bool(std::string_view name, bool fallback) {
  const Attribute& given = Raw(name);
  if (given == Attribute(true) || given == Attribute(1)) {
    fallback = true;
  } else if (given == Attribute(false) || given == Attribute(0)) {
    fallback = false;
  } else if (Has(name)) {
    return Mistyped(name, "True or False");
  }
  Record(name, fallback);
  return fallback;
}

absl::StatusOr<int64_t> OpCall::Int(std::string_view name, std::optional<int64_t> fallback) {
  if (const auto* given = Raw(name).As<int64_t>()) {
    fallback = *given;
  } else if (Has(name) || !fallback) {
    return Mistyped(name, "an integer");
  }
  Record(name, *fallback);
  return *fallback;
}

absl::StatusOr<double> OpCall::Float(std::string_view name, std::optional<double> fallback) {
  const Attribute& given = Raw(name);
  if (const auto* real = given.As<double>(); real != nullptr && !std::isnan(*real)) {
    fallback = *real;
  } else if (const auto* integer = given.As<int64_t>()) {
    fallback = static_cast<double>(*integer);
  } else if (Has(name) || !fallback) {
    return Mistyped(name, "a number");
  }
  Record(name, *fallback);
  return *fallback;
}

absl::StatusOr<std::string> OpCall::String(std::string_view name, std::string_view fallback) {
  const auto* given = Raw(name).As<std::string>();
  if (given == nullptr && Has(name)) return Mistyped(name, "a string");
  // Relay writes an unset layout or type as "".
  std::string value = given == nullptr || given->empty() ? std::string(fallback) : *given;
  Record(name, value);
  return value;
}

absl::StatusOr<std::string> OpCall::Choice(std::string_view name,
                                           std::initializer_list<std::string_view> choices) {
  HONE_ASSIGN_OR_RETURN(std::string value, String(name, *choices.begin()));
  if (std::ranges::find(choices, value) != choices.end()) return value;
  return Mistyped(name, absl::StrJoin(choices, " or "));
}

absl::StatusOr<DType> OpCall::ElementType(std::string_view name, std::optional<DType> fallback) {
  HONE_ASSIGN_OR_RETURN(const std::string value,
                        String(name, fallback ? DTypeName(*fallback) : ""));
  if (const std::optional<DType> type = ParseDType(value)) return *type;
  return Mistyped(name, "an element type such as \"float32\"");
}

absl::StatusOr<Sizes> OpCall::SizeList(std::string_view name, std::optional<Sizes> fallback) {
  const Attribute& given = Raw(name);
  if (given.IsSize()) {
    fallback = Sizes{given.AsSize()};
  } else if (const auto* list = given.As<Attribute::List>();
             list != nullptr && std::ranges::all_of(*list, &Attribute::IsSize)) {
    fallback = given.AsSizes();
  } else if (Has(name) || !fallback) {
    return Mistyped(name, "a list of integers");
  }
  Record(name, *fallback);
  return *std::move(fallback);
}

absl::StatusOr<Size> OpCall::OneSize(std::string_view name, std::optional<Size> fallback) {
  if (const Attribute& given = Raw(name); given.IsSize()) {
    fallback = given.AsSize();
  } else if (Has(name) || !fallback) {
    return Mistyped(name, "an integer");
  }
  Record(name, *fallback);
  return *std::move(fallback);
}

absl::StatusOr<Ints> OpCall::IntList(std::string_view name, std::optional<Ints> fallback) {
  HONE_ASSIGN_OR_RETURN(const Sizes sizes, SizeList(name, std::move(fallback)));
  if (!sizes.IsFixed())
    return UnsupportedError("attribute ", name, " must be known when compiling");
  return sizes.values();
}

absl::StatusOr<int> OpCall::Axis(std::string_view name, int rank, std::optional<int64_t> fallback) {
  HONE_ASSIGN_OR_RETURN(const int64_t given, Int(name, fallback));
  HONE_ASSIGN_OR_RETURN(const int axis, ResolveAxis(given, rank));
  Record(name, axis);
  return axis;
}

absl::StatusOr<Ints> OpCall::DistinctAxes(std::string_view name, int rank, Ints fallback) {
  HONE_ASSIGN_OR_RETURN(const Ints given, IntList(name, std::move(fallback)));
  Ints axes;
  for (const int64_t item : given) {
    HONE_ASSIGN_OR_RETURN(const int axis, ResolveAxis(item, rank));
    if (HasAxis(axes, axis)) return InvalidError("attribute ", name, " repeats axis ", axis);
    axes.push_back(axis);
  }
  Record(name, axes);
  return axes;
}

absl::Status OpCall::ExpectRedundant(std::string_view name, const Attribute& actual) {
  const Attribute& given = Raw(name);
  if (given.IsNone() || given == actual) return absl::OkStatus();
  if (given.IsSize() && actual.IsSize() && checks_.Equal(given.AsSize(), actual.AsSize()))
    return absl::OkStatus();
  return InvalidError("attribute ", name, " is ", ToString(given), ", but the operands make it ",
                      ToString(actual));
}

absl::Status OpCall::Return(TensorRef result) {
  results_ = {std::move(result)};
  return absl::OkStatus();
}

absl::Status OpCall::ReturnTuple(std::vector<TensorRef> fields) {
  results_ = std::move(fields);
  returns_tuple_ = true;
  return absl::OkStatus();
}

absl::Status OpCall::ExpectAllAttributesRead() const {
  for (const auto& [name, value] : node_.attributes) {
    if (std::ranges::find(read_, name) != read_.end()) continue;
    return InvalidError("unknown attribute ", name, "; it takes ",
                        read_.empty() ? "none" : absl::StrJoin(read_, ", "));
  }
  return absl::OkStatus();
}

}  // namespace hone::ops
