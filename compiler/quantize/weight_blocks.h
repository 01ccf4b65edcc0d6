// A matrix in integers of a few bits, with a scale for each block of a row.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "compiler/tensor/array.h"

namespace hone::quantize {

inline constexpr int64_t kWeightBlock = 32;

// As ONNX Runtime's MatMulNBits takes them: the lowest bits first, and zero at mid-range.
struct WeightBlocks {
  Array fields;      // uint8 [rows, blocks, bytes in a block].
  Array scales;      // [rows, blocks], in the matrix's type.
  double error = 0;  // Relative, in the 2-norm.
};

// The matrix holds [rows, depth] floats or, if it is transposed, the reverse. Fails on a weight
// that is not finite.
absl::StatusOr<WeightBlocks> QuantizeInBlocks(const Array& matrix, bool is_transposed, int bits);

}  // namespace hone::quantize
