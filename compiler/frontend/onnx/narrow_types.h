// ONNX's element types of 2 and 4 bits, and its floats of 8. Inside a model, hone holds their
// values in a wider type, and remembers the file's in TypedValue::narrow.
#pragma once

#include <cstdint>
#include <optional>

#include "compiler/frontend/onnx/node_writer.h"

namespace hone::frontend {

struct NarrowType {
  // How a float spells what is not a number.
  enum class Specials : uint8_t { kNone, kAllOnes, kNegativeZero, kIeee };

  int code;  // Of TensorProto.DataType.
  int bits;
  DType holder;
  double least;
  double greatest;
  int mantissa_bits = 0;
  int bias = 0;
  Specials specials = Specials::kNone;
};

// Null for any other type.
const NarrowType* FindNarrowType(int64_t code);

// From the bytes of a file, in which the first element has the lowest bits.
Array Widen(const NarrowType& type, const Array& bytes, const Shape& shape);

// As Cast does. Integers wrap. Floats round to even, and if `saturates` never overflow.
ValueOr Narrowed(const NarrowType& type, const Term& x, bool saturates);

// The narrow type of the node's outputs, or 0. Nothing if its converter says. Refuses an operator
// that would take a narrow input for its holder.
absl::StatusOr<std::optional<int>> NarrowResultOf(const OnnxNode& node, const NodeInputs& inputs);

}  // namespace hone::frontend
