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

namespace hone {

struct TransposedGathers {
  std::array<Expr, kTransposedColumns> columns;  // Each gathers the elements after the last one's.
  std::vector<Expr> rows;                        // For each lane, its elements of all the columns.
};

// Those that begin in the first statement, and go on in the next ones.
std::vector<TransposedGathers> MatchTransposedGathers(std::span<const StatementPtr> statements,
                                                      const Kernel& kernel);

std::array<llvm::Value*, kTransposedColumns> Transpose(llvm::IRBuilder<>& builder,
                                                       std::span<llvm::Value* const> rows);

// The first statements, if they scatter into each other's gaps and leave none. Otherwise empty.
std::vector<const Store*> MatchInterleavedStores(std::span<const StatementPtr> statements,
                                                 const Kernel& kernel);

// The first lane of each vector, then the second of each, and so on.
llvm::Value* Interleave(llvm::IRBuilder<>& builder, std::span<llvm::Value* const> vectors);

}  // namespace hone
