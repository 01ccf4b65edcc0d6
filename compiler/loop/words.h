// Words of narrow elements, in loop nests.
#pragma once

#include "compiler/tensor/dot_product.h"
#include "compiler/tensor/expr.h"

namespace hone::loop {

// A kWordAt if the word is all of loads that follow one another, and else its expansion.
Expr LowerWord(const Expr& word, bool takes_masks = false);

}  // namespace hone::loop
