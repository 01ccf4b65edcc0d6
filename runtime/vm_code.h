// The VM's instructions and tables. Like program.h, they are no part of any API.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hone::runtime {

// An instruction is an opcode and its operands, each 32 bits. A LIST is a count and that many
// registers. A value is a tensor, or a tag with fields: a tuple, a constructor's value, a cell, or
// a closure, whose tag is its function. A function finds its closure and arguments from register 0
// on.
enum class Opcode : int32_t {  // NOLINT(performance-enum-size)
  kInput,                      // TO INPUT
  kOutput,                     // FROM OUTPUT
  kConstant,                   // TO CONSTANT
  kRunKernels,      // SEGMENT, a register for each of its inputs, then for each of its outputs
  kMake,            // TO TAG LIST
  kField,           // TO FROM FIELD
  kSetField,        // CELL FROM
  kMove,            // TO FROM
  kDrop,            // REGISTER
  kCall,            // TO LIST, of a closure and its arguments
  kTailCall,        // The same, but it takes the place of this call
  kReturn,          // FROM
  kJump,            // PLACE
  kJumpUnlessTrue,  // FROM PLACE
  kJumpUnlessTag,   // FROM TAG PLACE
  kFailToMatch,
};

struct VmFunction {
  int64_t entry;
  int64_t registers;
};

// A run of the program's phases. Their arguments name its inputs and outputs as *slots*.
struct VmSegment {
  size_t first_phase;
  size_t end_phase;
  size_t first_argument;
  size_t end_argument;
  size_t input_count;
  size_t output_count;
  size_t first_output;  // In `output_bytes`.
};

struct VmProgram {
  const int32_t* code;
  const VmFunction* functions;
  const VmSegment* segments;
  const int64_t* output_bytes;
  const int64_t* constants;  // Offsets in the weights.
  size_t slot_count;
};

}  // namespace hone::runtime
