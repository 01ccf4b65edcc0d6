// A kernel: loop nests over flat buffers, grouped in phases.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "compiler/tensor/expr.h"

namespace hone::loop {

struct Statement;  // See statement.h.

enum class BufferScope : uint8_t {
  // Arguments, which the caller passes.
  kInput,     // Workload::Inputs()[source], constant or not.
  kPrepared,  // Output number `source` of the workload that prepares the weights.
  kOutput,    // Workload::Outputs()[source].
  kShared,    // Carries values between phases. Its contents before and after do not matter.
  // Private to a task. On a GPU they are a block's shared memory, and each thread's own.
  kScratch,
  kRegisters,
};

struct Buffer {
  BufferScope scope = BufferScope::kScratch;
  DType type = DType::kFloat32;
  Expr elements;  // May depend on symbols, except in registers.
  // Which input or output it is. In scratch, the offset in bytes.
  int64_t source = 0;
  // Scratch whose size is not fixed lies this many bytes past all that is. Otherwise undefined.
  Expr open_offset = {};
  bool is_in_panels = false;  // An input that is streamed as prepared weights are.

  bool HoldsWeights() const { return scope == BufferScope::kPrepared || is_in_panels; }
  bool IsArgument() const { return scope < BufferScope::kScratch; }
};

// Tasks that may run in any order, on any threads. All of them end before the next phase starts.
struct Phase {
  Expr tasks;                             // May depend on symbols, and may be 0.
  std::shared_ptr<const Statement> body;  // Its outermost loops, the parallel ones, are the tasks.

  // On a GPU a phase is a launch, and a task is a block.
  int64_t threads = 0;
  int64_t shared_bytes = 0;
};

struct Kernel {
  std::vector<Buffer> buffers;  // Arguments come first, in the order in which they are passed.
  std::vector<Phase> phases;
  int64_t scratch_bytes = 0;    // For each thread, aligned to 64 bytes.
  Expr open_scratch_bytes = 0;  // These follow, and depend on symbols.
  int symbol_count = 0;
};

std::string ToString(const Kernel& kernel);

}  // namespace hone::loop
