// Gathers and scatters of neighbouring stores that together move contiguous elements. They are
// cheaper as whole vectors that are transposed in registers.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "compiler/loop/kernel.h"
#include "compiler/loop/statement.h"
#include "compiler/tensor/expr.h"
#include "llvm/IR/IRBuilder.h"

namespace hone::codegen {

struct TransposedGathers {
  std::array<Expr, loop::kTransposedColumns>
      columns;             // Each gathers the elements after the last one's.
  std::vector<Expr> rows;  // For each lane, its elements of all the columns.
};

// Those that begin in the first statement, and go on in the next ones.
std::vector<TransposedGathers> MatchTransposedGathers(
    std::span<const loop::StatementPtr> statements, const loop::Kernel& kernel);

std::array<llvm::Value*, loop::kTransposedColumns> Transpose(llvm::IRBuilder<>& builder,
                                                             std::span<llvm::Value* const> rows);

// The first statements, if they scatter into each other's gaps and leave none. Otherwise empty.
std::vector<const loop::Store*> MatchInterleavedStores(
    std::span<const loop::StatementPtr> statements, const loop::Kernel& kernel);

// The first lane of each vector, then the second of each, and so on.
llvm::Value* Interleave(llvm::IRBuilder<>& builder, std::span<llvm::Value* const> vectors);

}  // namespace hone::codegen
