// Writes the VM's size code, one segment after another.
#pragma once

#include <cstdint>
#include <span>

#include "absl/container/flat_hash_map.h"
#include "compiler/tensor/control_flow.h"
#include "compiler/tensor/symbol_table.h"

namespace hone::driver {

class SizeCodeWriter {
 public:
  using Register = int32_t;

  explicit SizeCodeWriter(SizeProgram& program) : program_(program) {}

  // Writes the checks. The sizes from now on are in these symbols, which it borrows.
  void StartSegment(const SymbolTable& symbols);

  // Each formula is computed once in a segment.
  Register Evaluate(const Size& size) { return Compute(size); }
  Register Emit(runtime::SizeOpcode opcode, Register a, Register b, Register c = 0);
  // The first of consecutive registers that hold these.
  Register List(const Sizes& sizes);

 private:
  Register NewRegister(int64_t initial);
  Register Compute(const Expr& formula);
  Register ComputeAnew(const Expr& formula);

  SizeProgram& program_;
  const SymbolTable* symbols_ = nullptr;
  absl::flat_hash_map<int64_t, Register> constants_;
  absl::flat_hash_map<Expr, Register> computed_;
};

}  // namespace hone::driver
