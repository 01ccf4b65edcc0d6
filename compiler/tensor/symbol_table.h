// What the symbols of one dataflow function stand for.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/tensor/dtype.h"
#include "compiler/tensor/size.h"
#include "compiler/tensor/size_checks.h"

namespace hone {

struct SymbolSource {
  enum class Kind : uint8_t { kDimension, kElement, kFormula };

  Kind kind = Kind::kDimension;
  int input = 0;
  int64_t place = 0;           // The input's axis, or its element in row-major order.
  DType type = DType::kInt64;  // An element's.
  Size formula = 0;            // In earlier symbols.
};

struct SymbolTable {
  std::vector<SymbolSource> sources;  // By the symbol's id.
  // In order: an element may be read only once the sizes of its input have been checked.
  std::vector<SizeCheck> checks;
};

}  // namespace hone
