// The named, compile-time arguments of a call: {{"axis", 1}, {"strides", Ints{2, 2}}}.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/tensor/dtype.h"
#include "compiler/tensor/size.h"

namespace hone {

using Ints = std::vector<int64_t>;

// None, a boolean, an integer, a float, a string, a size that is not fixed, or a list of
// attributes.
class Attribute {
 public:
  using List = std::vector<Attribute>;

  Attribute() = default;  // None.
  // NOLINTBEGIN(google-explicit-constructor): attributes are written as plain values.
  Attribute(bool value) : value_(value) {}
  Attribute(int value) : value_(int64_t{value}) {}
  Attribute(int64_t value) : value_(value) {}
  Attribute(double value) : value_(value) {}
  Attribute(const char* value) : value_(std::string(value)) {}
  Attribute(std::string value) : value_(std::move(value)) {}
  Attribute(DType value) : value_(std::string(DTypeName(value))) {}
  Attribute(const Ints& values) : value_(List(values.begin(), values.end())) {}
  Attribute(const std::vector<Ints>& rows) : value_(List(rows.begin(), rows.end())) {}
  Attribute(const Size& size) : value_(size.IsFixed() ? Value(size.value()) : Value(size)) {}
  Attribute(const Sizes& sizes) : value_(List(sizes.begin(), sizes.end())) {}
  Attribute(const std::vector<Sizes>& rows) : value_(List(rows.begin(), rows.end())) {}
  Attribute(List values) : value_(std::move(values)) {}
  // NOLINTEND(google-explicit-constructor)

  bool IsNone() const { return std::holds_alternative<std::monostate>(value_); }
  // Null unless this is a T: bool, int64_t, double, std::string, Size or List.
  template <typename T>
  const T* As() const {
    return std::get_if<T>(&value_);
  }

  // For the attributes of a checked call, whose kinds are known.
  bool AsBool() const { return std::get<bool>(value_); }
  int64_t AsInt() const { return std::get<int64_t>(value_); }
  double AsFloat() const { return std::get<double>(value_); }
  const std::string& AsString() const { return std::get<std::string>(value_); }
  const List& AsList() const { return std::get<List>(value_); }
  Ints AsInts() const;
  // An integer is a size too.
  bool IsSize() const { return As<int64_t>() != nullptr || As<Size>() != nullptr; }
  Size AsSize() const { return As<Size>() != nullptr ? *As<Size>() : AsInt(); }
  Sizes AsSizes() const;

  // Floats compare by their bits.
  friend bool operator==(const Attribute& a, const Attribute& b);

 private:
  using Value = std::variant<std::monostate, bool, int64_t, double, std::string, Size, List>;

  Value value_;
};

// Sorted by name. An attribute that is None is absent.
class Attributes {
 public:
  using Entry = std::pair<std::string, Attribute>;

  Attributes() = default;
  Attributes(std::initializer_list<Entry> entries);

  // None if absent.
  const Attribute& operator[](std::string_view name) const;
  void Set(std::string_view name, Attribute value);

  // With `change(size)` for each size that is not fixed.
  Attributes MapSizes(absl::FunctionRef<Size(const Size&)> change) const;
  bool HasSymbols() const;

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

  friend bool operator==(const Attributes& a, const Attributes& b) = default;

 private:
  std::vector<Entry> entries_;
};

// As Relay writes it. Exact: different attributes print differently.
std::string ToString(const Attribute& attribute);

}  // namespace hone
