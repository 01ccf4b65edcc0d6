// Dense arrays in host memory: weights, inputs and results.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "compiler/tensor/dtype.h"
#include "support/random.h"

namespace hone {

using Shape = std::vector<int64_t>;

int64_t ElementCount(std::span<const int64_t> shape);

// Row-major. Copies share their elements, so write only to an array that you have just made.
class Array {
 public:
  Array() = default;
  // Zeroed, and aligned to 64 bytes.
  Array(DType type, Shape shape);
  // Borrows read-only `data`, aligned for its type, which `owner` keeps alive.
  Array(DType type, Shape shape, const void* data, const std::shared_ptr<const void>& owner);

  static Array FromFloats(DType type, Shape shape, std::span<const double> values);
  static Array FromInts(DType type, Shape shape, std::span<const int64_t> values);

  DType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  int64_t size() const { return ElementCount(shape_); }
  int64_t byte_size() const { return size() * ByteWidth(type_); }
  const std::byte* data() const { return data_.get(); }
  std::byte* mutable_data() { return data_.get(); }

  // Elements by row-major position, converted from or to the array's type.
  double GetFloat(int64_t position) const;
  int64_t GetInt(int64_t position) const;
  void SetFloat(int64_t position, double value);
  void SetInt(int64_t position, int64_t value);

  // The same elements, shared, in a shape of the same size.
  Array Reshaped(Shape shape) const;

  // Same type, shape and bytes.
  friend bool operator==(const Array& a, const Array& b);

 private:
  DType type_ = DType::kFloat32;
  Shape shape_ = {0};
  std::shared_ptr<std::byte> data_;
};

// Floats in [-1, 1); integers and booleans 0 or 1, which are valid indices and masks.
Array RandomArray(DType type, Shape shape, Random& random);

struct Tolerance {
  // NOLINTNEXTLINE(google-explicit-constructor): mostly it is just a number.
  Tolerance(double relative = 1e-4, bool is_quantized = false)
      : relative(relative), is_quantized(is_quantized) {}

  double relative;
  bool is_quantized;  // If so, integers of one or two bytes are judged as floats are.
};

// Empty if `actual` matches `expected`, else what differs. Integers must be equal. Floats must keep
// |actual - expected| <= relative * |expected| + 1e-6 * sqrt(n) in the 2-norm, with NaN and
// infinity in the same places.
std::string DescribeMismatch(const Array& actual, const Array& expected, Tolerance tolerance = {});

}  // namespace hone
