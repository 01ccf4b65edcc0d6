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
  kInputOrDefault,             // TO OPTIONAL DEFAULT, which is a register
  kNextSeed,                   // TO OPTIONAL IS_REPEATABLE
  kState,                      // TO STATE
  kNextState,                  // FROM STATE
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

// Before a segment's kernels run, straight-line code works out their sizes, in *size registers*.
enum class SizeOpcode : int32_t {  // NOLINT(performance-enum-size)
  // Of the segment's input `a`: the size of axis `b`, or element `b`.
  kDimension,
  kInt64Element,
  kInt32Element,
  kBoolElement,
  // These saturate, and dividing by 0 gives 0.
  kAdd,
  kMultiply,
  kFloorDivide,
  kMin,
  kMax,
  kIsLess,
  kIsEqual,
  kSelect,  // a ? b : c
  // These fail the run with message `c`.
  kExpectEqual,
  kExpectAtMost,
  kExpectBroadcast,
};

struct SizeInstruction {
  SizeOpcode opcode;
  int32_t to;
  int32_t a;
  int32_t b;
  int32_t c;
};

struct VmOutput {
  int32_t bytes;       // A size register.
  int32_t shape;       // The first of its size registers.
  int32_t sizes_kept;  // Its rank, or 0 if those registers never change.
  int32_t extended;    // The input that holds its first rows, which no kernel writes, or -1.
};

// A size of a segment's input that its kernels were scheduled for.
struct VmTypicalSize {
  int32_t input;
  int32_t axis;
  int64_t size;
};

// A run of the program's phases. Their arguments name its inputs and outputs as *slots*.
struct VmSegment {
  size_t first_phase;
  size_t end_phase;
  size_t first_argument;
  size_t end_argument;
  size_t first_instruction;  // In `size_code`.
  size_t end_instruction;
  size_t input_count;
  size_t output_count;
  size_t first_output;
  size_t open_arena_bytes;  // A size register.
  size_t scratch_bytes;     // Another, with the most that one of its tasks needs.
  size_t next_variant;      // A segment that does the same for other typical sizes, or 0.
  size_t fallback;          // One for sizes that no variant takes, or 0.
  size_t single_row;        // One that is tried first, and takes only a single row, or 0.
  size_t first_typical_size;
  size_t end_typical_size;
  size_t first_check;
  size_t end_check;
};

struct VmConstant {
  int64_t offset;  // In the weights.
  int64_t shape;   // The first of its size registers.
};

// A tensor that a context keeps from one run to the next.
struct VmState {
  // As `most_rows` of the last one. It is then not kept, but says where each sequence's new rows
  // go.
  static constexpr int64_t kStarts = -1;

  // In `state_axes`. Each starts as large as an axis of an input, or with input -1, as its size.
  size_t first_axis;
  size_t rank;
  int64_t element_bytes;
  int64_t most_rows;  // 0 unless it grows, which it does along its first axis.
};

struct VmProgram {
  const int32_t* code;
  const VmFunction* functions;
  const VmSegment* segments;
  const VmOutput* outputs;
  const VmConstant* constants;
  const VmTypicalSize* typical_sizes;
  size_t slot_count;

  const VmState* states;
  const char* const* state_names;
  const VmTypicalSize* state_axes;
  size_t state_count;

  const SizeInstruction* size_code;
  const char* const* messages;
  const int64_t* initial_sizes;
  size_t size_count;
  // Size registers. Each phase has its number of tasks in one, and its symbols in those after it.
  // Each argument has one that adds to its offset.
  const int32_t* phase_sizes;
  const int32_t* argument_offsets;
};

}  // namespace hone::runtime
