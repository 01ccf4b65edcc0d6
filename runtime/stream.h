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
  void Release();
};

// The bytes of a state in this shape.
size_t StateBytes(size_t state, const int64_t* shape);

}  // namespace hone::runtime
