// Intel's AMX instructions. Each task configures its thread's tiles when it first needs them, and
// releases them as it ends, so that other libraries on that thread are not disturbed.
#pragma once

#include "compiler/loop/statement.h"
#include "llvm/IR/IRBuilder.h"

namespace hone::codegen {

class TileEmitter {
 public:
  explicit TileEmitter(llvm::IRBuilder<>& builder) : builder_(builder) {}

  // `address` and `row_bytes` are for a load or a store.
  void Emit(const loop::TileInstruction& instruction, llvm::Value* address, llvm::Value* row_bytes);
  void EndTask();

 private:
  void Configure(const loop::TileShapes& shapes);

  llvm::IRBuilder<>& builder_;
  llvm::Value* loaded_ = nullptr;  // Holds the address of the configuration that is in force.
};

}  // namespace hone::codegen
