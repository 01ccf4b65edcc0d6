// The types of a graph's values.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/dtype.h"

namespace hone {

// A dimension is a size, or a negative number that names a symbol. Only sizes compile.
constexpr int64_t SymbolicDimension(int64_t symbol) { return -1 - symbol; }
constexpr bool IsSymbolic(int64_t dimension) { return dimension < 0; }

// Within these limits, index arithmetic cannot overflow and a walk over a type is short.
inline constexpr int kMaxRank = 32;
inline constexpr int64_t kMaxElements = int64_t{1} << 48U;
inline constexpr int kMaxTupleDepth = 32;
inline constexpr int64_t kMaxTupleSize = 65536;  // Fields, counted at every depth.

// A tensor or a tuple. Immutable, and cheap to copy.
class Type {
 public:
  Type();  // The empty tuple.
  static Type Tensor(DType dtype, Shape shape);
  static Type Tuple(std::vector<Type> fields);
  static Type Of(const Array& array) { return Tensor(array.type(), array.shape()); }

  bool IsTensor() const { return std::holds_alternative<TensorData>(*data_); }
  bool IsTuple() const { return std::holds_alternative<TupleData>(*data_); }

  // Of a tensor.
  DType dtype() const { return std::get<TensorData>(*data_).dtype; }
  const Shape& shape() const { return std::get<TensorData>(*data_).shape; }
  int rank() const { return static_cast<int>(shape().size()); }

  // Of a tuple.
  const std::vector<Type>& fields() const { return std::get<TupleData>(*data_).fields; }

  // The tensors in this type, from left to right.
  std::vector<Type> Leaves() const;
  int64_t LeafCount() const;

  // Fails on a symbolic dimension, or past the limits above. Does not check the fields of a tuple.
  absl::Status Check() const;

  friend bool operator==(const Type& a, const Type& b);

 private:
  struct TensorData {
    DType dtype;
    Shape shape;
  };
  struct TupleData {
    std::vector<Type> fields;
    int depth;
    int64_t size;
    int64_t leaves;
  };
  using Data = std::variant<TensorData, TupleData>;

  explicit Type(Data data);

  std::shared_ptr<const Data> data_;
};

// As Relay writes it: "Tensor[(2, 3), float32]".
std::string ToString(const Type& type);

}  // namespace hone
