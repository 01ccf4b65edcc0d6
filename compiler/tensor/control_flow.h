// What a model holds beside its kernels: its checks, and the code of the runtime's VM if that
// decides which kernels run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "compiler/tensor/symbol_table.h"
#include "runtime/vm_code.h"

namespace hone {

// As runtime::ProgramCheck.
struct RunCheck {
  std::string text;
  bool shows_range = true;
};

struct OptionalInput {
  std::string name;
  DType type = DType::kFloat32;
  Shape shape;

  friend auto operator<=>(const OptionalInput&, const OptionalInput&) = default;
};

// As runtime::VmState.
struct KeptTensor {
  std::string name;
  DType type = DType::kFloat32;
  std::vector<runtime::VmTypicalSize> first_shape;
  int64_t most_rows = 0;
};

struct ControlFlow {
  struct Output {
    DType type = DType::kFloat32;
    Sizes shape;
    int extended = -1;  // As in runtime::VmOutput.
  };

  // The next `call_count` of the model's calls. Its inputs and then its outputs are the slots.
  struct Segment {
    size_t call_count = 0;
    size_t input_count = 0;
    std::vector<Output> outputs;
    size_t check_count = 0;  // The next of the model's.
    SymbolTable symbols;     // Those in its calls and outputs.
    // As in runtime::VmSegment.
    size_t next_variant = 0;
    size_t fallback = 0;
    size_t single_row = 0;
    std::vector<runtime::VmTypicalSize> typical_sizes;
  };

  std::vector<int32_t> code;
  std::vector<runtime::VmFunction> functions;
  size_t constant_count = 0;  // The code's own, which are the model's first.
  std::vector<OptionalInput> optional_inputs;
  std::vector<KeptTensor> states;
  std::vector<Segment> segments;
  std::vector<std::vector<Shape>> typical_shapes;  // Of the inputs, in each variant.
};

// The tables of runtime::VmProgram that depend on the kernels.
struct SizeProgram {
  std::vector<runtime::VmSegment> segments;
  std::vector<runtime::VmOutput> outputs;
  std::vector<runtime::VmConstant> constants;
  std::vector<runtime::VmTypicalSize> typical_sizes;
  std::vector<runtime::SizeInstruction> code;
  std::vector<std::string> messages;
  std::vector<int64_t> initial_sizes;
  std::vector<int32_t> phase_sizes;
  std::vector<int32_t> argument_offsets;
};

}  // namespace hone
