#include "compiler/tensor/array.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <new>
#include <type_traits>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "compiler/tensor/expr.h"

namespace hone {
namespace {

constexpr size_t kAlignment = 64;

// Calls `use` with a value of the C++ type that stores `type`.
template <typename Use>
auto WithElementType(DType type, Use use) {
  switch (type) {
    case DType::kInt8:
      return use(int8_t{});
    case DType::kInt16:
      return use(int16_t{});
    case DType::kInt32:
      return use(int32_t{});
    case DType::kInt64:
      return use(int64_t{});
    case DType::kBool:
    case DType::kUInt8:
      return use(uint8_t{});
    case DType::kUInt16:
      return use(uint16_t{});
    case DType::kUInt32:
      return use(uint32_t{});
    case DType::kUInt64:
      return use(uint64_t{});
    case DType::kFloat16:
      return use(_Float16{});
    case DType::kBFloat16:
      return use(__bf16{});
    case DType::kFloat32:
      return use(float{});
    case DType::kFloat64:
      break;
  }
  return use(double{});
}

template <typename Value>
Value GetAs(const Array& array, int64_t position) {
  return WithElementType(array.type(), [&](auto element) {
    std::memcpy(&element, array.data() + position * sizeof element, sizeof element);
    return static_cast<Value>(element);
  });
}

template <typename Value>
void SetFrom(Array& array, int64_t position, Value value) {
  WithElementType(array.type(), [&](auto element) {
    element = static_cast<decltype(element)>(value);
    std::memcpy(array.mutable_data() + position * sizeof element, &element, sizeof element);
  });
}

std::string Describe(const Array& array) {
  return absl::StrCat(DTypeName(array.type()), "[", absl::StrJoin(array.shape(), ","), "]");
}

}  // namespace

int64_t ElementCount(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return count;
}

Array::Array(DType type, Shape shape) : type_(type), shape_(std::move(shape)) {
  // calloc, because it does not touch the pages of a large array.
  const std::shared_ptr<void> block(std::calloc(byte_size() + kAlignment, 1), std::free);
  if (block == nullptr) throw std::bad_alloc();
  const size_t skipped = -reinterpret_cast<uintptr_t>(block.get()) % kAlignment;
  data_ = std::shared_ptr<std::byte>(block, static_cast<std::byte*>(block.get()) + skipped);
}

Array::Array(DType type, Shape shape, const void* data, const std::shared_ptr<const void>& owner)
    : type_(type),
      shape_(std::move(shape)),
      data_(owner, static_cast<std::byte*>(const_cast<void*>(data))) {}

Array Array::FromFloats(DType type, Shape shape, std::span<const double> values) {
  Array array(type, std::move(shape));
  CHECK_EQ(array.size(), std::ssize(values));
  for (int64_t i = 0; i < std::ssize(values); ++i) array.SetFloat(i, values[i]);
  return array;
}

Array Array::FromInts(DType type, Shape shape, std::span<const int64_t> values) {
  Array array(type, std::move(shape));
  CHECK_EQ(array.size(), std::ssize(values));
  for (int64_t i = 0; i < std::ssize(values); ++i) array.SetInt(i, values[i]);
  return array;
}

double Array::GetFloat(int64_t position) const { return GetAs<double>(*this, position); }

int64_t Array::GetInt(int64_t position) const {
  if (IsFloat(type_)) return Constant(DType::kInt64, GetFloat(position)).int_value();
  return GetAs<int64_t>(*this, position);
}

void Array::SetFloat(int64_t position, double value) {
  if (IsFloat(type_)) {
    SetFrom(*this, position, value);
  } else {
    SetInt(position, Constant(type_, value).int_value());
  }
}

void Array::SetInt(int64_t position, int64_t value) {
  SetFrom(*this, position, type_ == DType::kBool ? WrapInteger(type_, value) : value);
}

Array Array::Reshaped(Shape shape) const {
  CHECK_EQ(ElementCount(shape), size());
  Array array = *this;
  array.shape_ = std::move(shape);
  return array;
}

bool operator==(const Array& a, const Array& b) {
  return a.type() == b.type() && a.shape() == b.shape() &&
         std::equal(a.data(), a.data() + a.byte_size(), b.data());
}

Array RandomArray(DType type, Shape shape, Random& random) {
  Array array(type, std::move(shape));
  for (int64_t i = 0, size = array.size(); i < size; ++i) {
    if (IsFloat(type)) {
      array.SetFloat(i, random.Uniform(-1, 1));
    } else {
      array.SetInt(i, random.Below(2));
    }
  }
  return array;
}

std::string DescribeMismatch(const Array& actual, const Array& expected, Tolerance tolerance) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    return absl::StrCat("it is ", Describe(actual), ", not ", Describe(expected));
  }
  const int64_t size = actual.size();
  const bool is_exact =
      !IsFloat(actual.type()) &&
      !(tolerance.is_quantized && IsInteger(actual.type()) && ByteWidth(actual.type()) <= 2);
  double squared_error = 0;
  double squared_norm = 0;
  for (int64_t i = 0; i < size; ++i) {
    if (is_exact) {
      if (actual.GetInt(i) == expected.GetInt(i)) continue;
      return absl::StrCat("element ", i, " is ", actual.GetInt(i), ", not ", expected.GetInt(i));
    }
    const double got = actual.GetFloat(i);
    const double wanted = expected.GetFloat(i);
    if (std::isfinite(got) && std::isfinite(wanted)) {
      squared_error += (got - wanted) * (got - wanted);
      squared_norm += wanted * wanted;
    } else if (got != wanted && !(std::isnan(got) && std::isnan(wanted))) {
      return absl::StrCat("element ", i, " is ", got, ", not ", wanted);
    }
  }
  const double error = std::sqrt(squared_error);
  const double allowed =
      tolerance.relative * std::sqrt(squared_norm) + 1e-6 * std::sqrt(static_cast<double>(size));
  if (error <= allowed) return "";
  return absl::StrFormat("the error's norm is %.3g, and %.3g is allowed", error, allowed);
}

}  // namespace hone
