#include "compiler/frontend/relay/relay_call.h"

#include <algorithm>
#include <limits>

#include "compiler/frontend/formulas/layer_parts.h"
#include "support/status.h"

namespace hone::frontend {

void RelayCall::Refuse(std::string_view attribute, std::string_view expected) {
  const Attribute& given = attributes[attribute];
  status.Update(given.IsNone() ? InvalidError("attribute ", attribute, " is missing")
                               : InvalidError("attribute ", attribute, " must be ", expected,
                                              ", not ", ToString(given)));
}

int64_t RelayCall::Int(std::string_view attribute, std::optional<int64_t> fallback) {
  const Attribute& given = attributes[attribute];
  if (given.As<int64_t>() != nullptr) return given.AsInt();
  if (given.As<bool>() != nullptr) return given.AsBool() ? 1 : 0;
  if (!given.IsNone() || !fallback) Refuse(attribute, "an integer");
  return fallback.value_or(1);
}

double RelayCall::Float(std::string_view attribute, std::optional<double> fallback) {
  const Attribute& given = attributes[attribute];
  if (given.As<double>() != nullptr) return given.AsFloat();
  if (given.As<int64_t>() != nullptr) return static_cast<double>(given.AsInt());
  if (!given.IsNone() || !fallback) Refuse(attribute, "a number");
  return fallback.value_or(1);
}

std::string RelayCall::String(std::string_view attribute, std::string_view fallback) {
  const auto* given = attributes[attribute].As<std::string>();
  if (given == nullptr && !attributes[attribute].IsNone()) Refuse(attribute, "a string");
  return given == nullptr || given->empty() ? std::string(fallback) : *given;
}

DType RelayCall::ElementType(std::string_view attribute, DType fallback) {
  const std::optional<DType> type = ParseDType(String(attribute, DTypeName(fallback)));
  if (!type) Refuse(attribute, "an element type");
  return type.value_or(fallback);
}

Ints RelayCall::IntList(std::string_view attribute, std::optional<Ints> fallback) {
  const Attribute& given = attributes[attribute];
  const auto is_integer = [](const Attribute& item) { return item.As<int64_t>() != nullptr; };
  if (is_integer(given)) return {given.AsInt()};
  if (given.As<Attribute::List>() != nullptr && std::ranges::all_of(given.AsList(), is_integer))
    return given.AsInts();
  if (!given.IsNone() || !fallback) Refuse(attribute, "a list of integers");
  return std::move(fallback).value_or(Ints());
}

Sizes RelayCall::OpenSizes(std::string_view attribute, int64_t count, int64_t least,
                           std::optional<Ints> fallback) {
  const Attribute& given = attributes[attribute];
  if (given.As<Size>() != nullptr) return Sizes(count, given.AsSize());
  const auto* list = given.As<Attribute::List>();
  if (list != nullptr && std::ssize(*list) == count &&
      std::ranges::all_of(*list, &Attribute::IsSize) && !given.AsSizes().IsFixed())
    return given.AsSizes();
  return Counts(attribute, count, least, std::move(fallback));
}

Ints RelayCall::Counts(std::string_view attribute, int64_t count, int64_t least,
                       std::optional<Ints> fallback) {
  Ints sizes = IntList(attribute, fallback);
  if (sizes.empty() && fallback) sizes = *std::move(fallback);
  const auto fits = [&](int64_t size) {
    return size >= least && size <= std::numeric_limits<int32_t>::max();
  };
  if (sizes.empty() || count % std::ssize(sizes) != 0 || !std::ranges::all_of(sizes, fits)) {
    Refuse(attribute, absl::StrCat(count, " sizes from ", least));
    return Ints(count, 1);
  }
  for (size_t i = 0; std::ssize(sizes) < count; ++i) sizes.push_back(sizes[i]);
  return sizes;
}

absl::StatusOr<int64_t> RelayCall::Axis(int64_t rank, std::optional<int64_t> fallback) {
  const int64_t axis = Int("axis", fallback);
  if (axis < -rank || axis >= rank)
    return InvalidError("axis ", axis, " is out of range for ", rank, " dimensions");
  return axis < 0 ? axis + rank : axis;
}

ValueOr InStandardLayout(RelayCall& c, std::string_view attribute, int64_t rank,
                         absl::FunctionRef<ValueOr(const TypedValue&)> body) {
  if (c.x().rank() != rank + 2)
    return InvalidError("operand 1 must have ", rank + 2, " dimensions, not ", c.x().rank());
  HONE_ASSIGN_OR_RETURN(const Ints order, StandardOrder(c.attributes[attribute], "NC", rank + 2));
  HONE_ASSIGN_OR_RETURN(const TypedValue x, c.Transpose(c.x(), order));
  return c.Transpose(body(x), InversePermutation(order));
}

}  // namespace hone::frontend
