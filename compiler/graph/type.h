// The types of a graph's values.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/dtype.h"
#include "compiler/tensor/size.h"

namespace hone {

// The `?` of a type: any size, which may differ each time. Within one dataflow function, the
// compiler puts symbols in its place: see passes/assign_symbols.h.
inline constexpr int64_t kOpenSize = -1;

// Within these limits, index arithmetic cannot overflow and a walk over a type is short.
inline constexpr int kMaxRank = 32;
inline constexpr int64_t kMaxElements = int64_t{1} << 48U;
inline constexpr int kMaxTupleDepth = 32;
inline constexpr int64_t kMaxTupleSize = 65536;  // Fields, counted at every depth.

// Immutable, and cheap to copy.
class Type {
 public:
  enum class Kind : uint8_t { kTensor, kTuple, kFunction, kReference, kData, kVariable, kUnknown };

  Type();  // The empty tuple.
  static Type Tensor(DType dtype, Sizes sizes);
  static Type Tuple(std::vector<Type> fields);
  static Type Of(const Array& array) { return Tensor(array.type(), array.shape()); }
  // It is polymorphic in `variables`.
  static Type FunctionOf(std::vector<Type> parameters, Type result,
                         std::vector<std::string> variables = {});
  static Type ReferenceTo(Type content);
  static Type Data(std::string name, std::vector<Type> arguments);
  static Type Variable(std::string name);
  // For inference to fill in. Those with one number, other than -1, are the same type.
  static Type Unknown(int number = -1);

  Kind kind() const { return data_->kind; }
  bool IsTensor() const { return kind() == Kind::kTensor; }
  bool IsTuple() const { return kind() == Kind::kTuple; }
  bool IsFunction() const { return kind() == Kind::kFunction; }
  bool IsUnknown() const { return kind() == Kind::kUnknown; }

  // Of a tensor.
  DType dtype() const { return data_->dtype; }
  const Sizes& sizes() const { return data_->sizes; }
  const Shape& shape() const { return data_->shape; }  // kOpenSize for each that is not fixed.
  int rank() const { return static_cast<int>(shape().size()); }

  // A tuple's fields, a reference's content, a data type's arguments, or a function's parameters
  // and then its result.
  const std::vector<Type>& fields() const { return data_->fields; }
  // The same type around `change(field)` for each field.
  Type MapFields(absl::FunctionRef<Type(const Type&)> change) const;

  // Of a function.
  std::span<const Type> parameters() const {
    return std::span(fields()).first(fields().size() - 1);
  }
  const Type& result() const { return fields().back(); }
  const std::vector<std::string>& variables() const { return data_->variables; }

  const std::string& name() const { return data_->name; }  // Of a data type or a variable.
  int number() const { return data_->number; }             // Of an unknown.

  // These look at every depth.
  bool Holds(Kind kind) const { return (data_->kinds >> static_cast<unsigned>(kind) & 1U) != 0; }
  bool HasOpenSize() const { return data_->has_open_size; }
  bool IsTensors() const { return data_->kinds <= 3; }  // A tensor, or tuples of them.

  // What is not a tuple in this type, from left to right.
  std::vector<Type> Leaves() const;
  int64_t LeafCount() const { return data_->leaves; }

  // Fails past the limits above. Does not check the fields of a tuple.
  absl::Status Check() const;

  friend bool operator==(const Type& a, const Type& b);

 private:
  struct Contents {
    Kind kind = Kind::kTuple;
    DType dtype = DType::kBool;
    Sizes sizes;
    std::vector<Type> fields;
    std::vector<std::string> variables;
    std::string name;
    int number = 0;

    // These follow from the rest.
    Shape shape;
    unsigned kinds = 0;
    bool has_open_size = false;
    int depth = 0;
    int64_t size = 0;
    int64_t leaves = 0;
  };

  explicit Type(Contents contents);

  std::shared_ptr<const Contents> data_;
};

// Puts types[i] in the place of each variable called names[i].
Type SubstituteVariables(const Type& type, std::span<const std::string> names,
                         std::span<const Type> types);

// With a guess for each `?`, at which to estimate and to tune: 1 for a batch, and else 64.
Shape TypicalShape(Shape shape);

// With `?` for each size that is not fixed.
Type WithoutSymbols(const Type& type);

// Whether a value of the type `actual` is sure to have the type `declared`.
bool Matches(const Type& actual, const Type& declared);

// As Relay writes it: "Tensor[(2, 3), float32]".
std::string ToString(const Type& type);

}  // namespace hone
