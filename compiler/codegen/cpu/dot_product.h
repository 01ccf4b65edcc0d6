// Dot products of words, as the target's instructions.
#pragma once

#include <span>

#include "compiler/target/target.h"
#include "compiler/tensor/dot_product.h"
#include "llvm/IR/IRBuilder.h"

namespace hone::codegen {

// The operands are two words and a sum, with any number of lanes. A form that the target lacks is
// written out in plain arithmetic.
llvm::Value* EmitDot(DotForm form, std::span<llvm::Value* const> operands, const Target& target,
                     llvm::IRBuilder<>& builder);

}  // namespace hone::codegen
