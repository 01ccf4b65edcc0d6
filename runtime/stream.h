// The state that a context keeps from one run to the next.
//
// A run writes only beyond a state's last row, or to other memory. The state changes when the run
// has succeeded, so one that fails leaves it as it was.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/hone.h"
#include "runtime/program.h"
#include "runtime/system.h"
#include "runtime/tensor_check.h"
#include "runtime/vm_heap.h"

namespace hone::runtime {

struct StateTensor {
  static constexpr size_t kMostAxes = 32;

  GrowingPages pages;
  std::array<int64_t, kMostAxes> shape;
  // What the run in progress has made of it, if anything.
  int64_t grown_rows;
  VmValue* replacement;
  size_t bytes_on_device;  // A GPU has a true copy of so many from the start.
};

struct Stream;

struct BatchPart {
  const Stream* stream;
  int64_t sequence;
  bool is_alone;  // Whether that must be its only one.
};

struct Stream {
  std::span<StateTensor> tensors;
  bool has_run;
  int64_t shortest_cut;  // Its length after the last run that replaced a tensor.

  // Before the first run, makes the state empty or zero.
  HoneStatus Begin(const BoundTensor* inputs, HoneError* error);
  // Makes room for rows that a run is about to append.
  HoneStatus Reserve(size_t state, int64_t rows, size_t bytes, HoneError* error);
  // Takes on what the run has made, unless `status` says that it failed.
  HoneStatus End(HoneStatus status, SpareBlocks& spares, HoneError* error);

  int64_t Length() const;
  HoneStatus Cut(int64_t length, HoneError* error);
  HoneStatus CopyFrom(const Stream& other, HoneError* error);
  // Makes this a batch of sequences of other streams.
  HoneStatus Gather(std::span<const BatchPart> parts, HoneError* error);
  void Release();

  // Moves each sequence's rows from `old_rows` on back to its start.
  void CloseGaps(size_t state, int64_t old_rows, const int64_t* starts) const;
};

inline const VmState& StateNumbered(size_t state) { return ThisProgram().vm->states[state]; }
inline bool Grows(size_t state) { return StateNumbered(state).most_rows > 0; }
inline bool HoldsStarts(size_t state) { return StateNumbered(state).most_rows == VmState::kStarts; }

// The bytes of a state in this shape.
size_t StateBytes(size_t state, const int64_t* shape);

}  // namespace hone::runtime
