// Arm's matrix instructions add to two rows of sums at once, which they keep in blocks of 2 by 2.
// So two vectors of a register tile share their registers, and are sorted out only where read.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>

#include "absl/functional/function_ref.h"
#include "compiler/loop/kernel.h"
#include "compiler/loop/statement.h"
#include "compiler/target/target.h"
#include "llvm/IR/IRBuilder.h"

namespace hone::codegen {

class RowPairs {
 public:
  using Emit = absl::FunctionRef<llvm::Value*(const Expr& value)>;
  using Address = absl::FunctionRef<llvm::Value*(int buffer, const Expr& offset)>;

  // Finds the pairs in an expanded phase.
  RowPairs(const loop::Kernel& kernel, const loop::Statement& body, const Target& target,
           llvm::IRBuilder<>& builder);

  // Whether the vector at `offset` is one of a pair, so that it needs the next two.
  bool Holds(int buffer, const Expr& offset) const { return Find(buffer, offset) != nullptr; }
  llvm::Value* Load(const Expr& load, Address address);
  void Store(const loop::Store& store, Emit emit, Address address);

 private:
  struct Pair {
    std::array<int64_t, 2> offsets;
    bool is_transposed;  // The instruction takes the columns as its first operand.

    friend bool operator==(const Pair&, const Pair&) = default;
  };
  using Vectors = std::array<llvm::Value*, 2>;

  bool IsStep(const loop::Statement& statement) const;
  void PairSteps(std::span<const loop::StatementPtr> statements);
  void ForgetPartlyUsed(const loop::Statement& body);
  const Pair* Find(int buffer, const Expr& offset) const;

  Vectors LoadBlocks(int buffer, const Pair& pair, Address address);
  Vectors Shuffle(const Vectors& vectors, int bits, bool interleaves);
  llvm::Value* WordsOfRows(const Expr& first, const Expr& second, Emit emit);
  Vectors WordsOfColumns(const Expr& words, Emit emit);

  const loop::Kernel& kernel_;
  const Target& target_;
  llvm::IRBuilder<>& builder_;
  int lanes_;
  std::map<std::pair<int, int64_t>, Pair> pairs_;                  // By buffer, and either offset.
  std::map<const loop::Store*, const loop::Store*> second_steps_;  // By the first.
  std::set<const loop::Store*> merged_;
};

}  // namespace hone::codegen
