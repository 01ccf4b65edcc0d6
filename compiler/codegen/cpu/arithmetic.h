// The operations of expressions as LLVM instructions, on scalars and vectors alike.
#pragma once

#include <span>
#include <vector>

#include "compiler/target/target.h"
#include "compiler/tensor/expr.h"
#include "llvm/IR/IRBuilder.h"

namespace hone::codegen {

// In registers a boolean is one bit, and the 16-bit floats are float32.
class Arithmetic {
 public:
  Arithmetic(llvm::IRBuilder<>& builder, const Target& target)
      : builder_(builder),
        has_mask_registers_(target.vector_bytes >= 64),
        widens_halves_(target.architecture == Architecture::kArm64 || target.Has("f16c")) {}

  llvm::Type* RegisterType(DType type, int lanes = 1) const;
  llvm::Type* MemoryType(DType type, int lanes = 1) const;
  llvm::Value* FromMemory(DType type, llvm::Value* stored);
  llvm::Value* ToMemory(DType type, llvm::Value* value);

  // Any node but a leaf that names something, a load or a math function.
  llvm::Value* Apply(const Expr& node, std::span<llvm::Value* const> operands);

  // Several calls of one math function, each with its own arguments, instruction by instruction.
  std::vector<llvm::Value*> ApplyMathFunction(ExprKind kind, DType type,
                                              std::span<const std::vector<llvm::Value*>> calls);

  // cast(round_even(x)) to integers of one or two bytes, which may come `as_floats`.
  llvm::Value* Quantize(DType type, llvm::Value* x, bool as_floats);

  // See MatchHighProduct. It takes an even number of lanes, and suits x86's pmuldq.
  llvm::Value* HighProduct(llvm::Value* a, llvm::Value* b);

 private:
  static constexpr int kFloatsInAvx512 = 16;

  llvm::Value* QuantizeWithAvx512(llvm::Value* x);
  llvm::Value* WidenHalves(llvm::Value* stored);
  llvm::Value* Saturate(DType type, llvm::Value* x);
  llvm::Value* Convert(DType from, DType to, llvm::Value* value);
  llvm::Value* ApplyToFloats(ExprKind kind, std::span<llvm::Value* const> operands);
  llvm::Value* ApplyToIntegers(ExprKind kind, bool is_signed,
                               std::span<llvm::Value* const> operands);
  llvm::Value* FloatExtreme(ExprKind kind, llvm::Value* a, llvm::Value* b);
  llvm::Value* Divide(ExprKind kind, bool is_signed, llvm::Value* a, llvm::Value* b);
  llvm::Value* ReduceLanes(ExprKind combine, DType type, llvm::Value* vector);

  llvm::IRBuilder<>& builder_;
  bool has_mask_registers_;
  bool widens_halves_;  // In one instruction.
};

int LaneCount(const llvm::Value* value);

// Keeps the first lanes of a vector, or adds zeros to it. One lane is a scalar.
llvm::Value* ResizeVector(llvm::IRBuilder<>& builder, llvm::Value* value, int lanes);

}  // namespace hone::codegen
