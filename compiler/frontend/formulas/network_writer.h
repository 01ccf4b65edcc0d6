// Writes a function as nested expressions, the first failure among which is their result.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "compiler/graph/attributes.h"
#include "compiler/graph/graph.h"
#include "compiler/graph/op.h"
#include "compiler/graph/type.h"
#include "compiler/ops/graph_builder.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/dtype.h"

namespace hone::frontend {

// A size that is `?` in the function has a formula here, in the writer's symbols.
struct TypedValue {
  ValueId id = 0;
  Type type;
  int narrow = 0;  // The file's code for an element type that hone holds in a wider one.

  // Of a tensor.
  DType dtype() const { return type.dtype(); }
  const Shape& shape() const { return type.shape(); }
  const Sizes& sizes() const { return type.sizes(); }
  int64_t rank() const { return type.rank(); }
};

using ValueOr = absl::StatusOr<TypedValue>;

//   ValueOr silu = writer.Call(Op::kMultiply, {x, writer.Call(Op::kSigmoid, {x})});
//   ValueOr half = writer.Call(Op::kMultiply, {silu, 0.5});
class NetworkWriter {
 public:
  // A number takes the element type of the last tensor among the operands.
  using Operand = std::variant<ValueOr, double>;

  explicit NetworkWriter(ops::GraphBuilder& builder) : builder_(builder) {}

  ValueOr Parameter(std::string name, const Type& type, std::vector<std::string> size_names = {});
  // For a value that has been added to the builder. Each `?` of a tensor becomes a new symbol.
  TypedValue Adopt(ValueId value, const Type& type);
  TypedValue Constant(Array value);
  TypedValue Scalar(DType type, double value);
  // The same, but it refuses a fraction in a type of integers.
  ValueOr Number(DType type, double value);
  // The int64 vector 0, 1, ..., length - 1.
  ValueOr Iota(const Size& length);
  // Between sizes and tensors: an int64 vector, a scalar, and the elements of a few integers.
  ValueOr SizeVector(const Sizes& sizes);
  ValueOr SizeScalar(DType type, const Size& size);
  absl::StatusOr<Sizes> SizesIn(const ValueOr& integers);

  // A call whose attributes have symbols becomes a dynamic one.
  ValueOr Call(Op op, const std::vector<Operand>& operands, Attributes attributes = {});
  ValueOr Tuple(const std::vector<ValueOr>& fields);
  ValueOr Field(const ValueOr& tuple, int index);

  // These give back `x` itself when there is nothing to do.
  ValueOr Cast(const ValueOr& x, DType type);
  ValueOr Reshape(const ValueOr& x, const Sizes& shape);
  ValueOr Transpose(const ValueOr& x, const Ints& axes);
  ValueOr BroadcastTo(const ValueOr& x, const Sizes& shape);
  // As x[begin:end:step] does in Python, along a valid `axis`.
  ValueOr Slice(const ValueOr& x, int64_t axis, const Size& begin, const Size& end,
                const Size& step = 1);

  // Lays a vector along `axis` of a tensor of this rank, for broadcasting.
  ValueOr AlongAxis(const ValueOr& vector, int64_t axis, int64_t rank);
  ValueOr Gelu(const ValueOr& x);

  ops::GraphBuilder& builder() const { return builder_; }
  // Symbols are numbered as they are made.
  int symbol_count() const { return static_cast<int>(symbols_->anchors.size()); }

 private:
  // A symbol is an axis of a tensor, or an element of an int64 vector.
  struct Anchor {
    ValueId value = 0;
    int64_t place = 0;
    bool is_element = false;
  };

  struct Symbols {
    std::vector<Anchor> anchors;
  };

  ValueOr Typed(const absl::StatusOr<ValueId>& value) const;
  Size NewSymbol(const Anchor& anchor);
  // Numbers the symbols in `attributes` from 0, and gives the vector of their values.
  absl::StatusOr<ValueId> GatherSymbols(Attributes& attributes);

  ops::GraphBuilder& builder_;
  std::shared_ptr<Symbols> symbols_ = std::make_shared<Symbols>();  // Copies share them.
};

// Refuses a table of indices or the like that is too long to compute while loading a model.
absl::Status CheckTableSize(int64_t count);

// 0, 1, ..., count - 1.
Ints FirstIntegers(int64_t count);

}  // namespace hone::frontend
