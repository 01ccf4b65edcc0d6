// Products of tensors of any rank.
#pragma once

#include <string>

#include "compiler/frontend/formulas/formula_writer.h"

namespace hone::frontend {

// NumPy's einsum, as transposes and matrix products from left to right.
ValueOr EinsteinSum(FormulaWriter& writer, const std::string& equation, const Values& inputs);

// NumPy's matmul. A vector stands for a row on the left and a column on the right, and leaves no
// axis behind.
Term MatrixProduct(const Term& a, const Term& b);

}  // namespace hone::frontend
