// Dot products of words, as the target's instructions.
#pragma once

#include <span>

#include "compiler/target/target.h"
#include "compiler/tensor/dot_product.h"
#include "llvm/IR/IRBuilder.h"

namespace hone::codegen {

// The same vector as `dot` gives, from dot products that EmitDot takes. Where the target has none,
// this is the row's meaning.
Expr ForLanes(const Expr& dot, const Target& target);

// The operands are two words and a sum, with any number of lanes.
llvm::Value* EmitDot(DotForm form, std::span<llvm::Value* const> operands, const Target& target,
                     llvm::IRBuilder<>& builder);

// Within each 128 bits, adds the products of two words of each operand to 2 by 2 sums. An operand
// of only 128 bits serves them all.
llvm::Value* EmitPairProduct(DotForm form, std::span<llvm::Value* const> operands,
                             const Target& target, llvm::IRBuilder<>& builder);

}  // namespace hone::codegen
