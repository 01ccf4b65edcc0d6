// How a run fails on a value, such as an index out of range. Kernels stay in bounds whatever they
// are given. Beside them, a small kernel for each check writes a report, which is read afterwards.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/hone.h"

namespace hone::runtime {

struct ProgramCheck {
  const char* text;     // Such as "node 'embed': the index".
  int64_t shows_range;  // If 0, the text is the whole complaint.
};

// The arena starts with one for each check.
struct CheckReport {
  int64_t least;  // Of the values that were tested.
  int64_t greatest;
  int64_t low;  // They must be at least this, and below `end`.
  int64_t end;

  bool holds() const { return least >= low && greatest < end; }
  int64_t culprit() const { return greatest >= end ? greatest : least; }
};

// Fails on the first of this program's checks, from `first` up to `end`, that does not hold.
HoneStatus JudgeReports(const void* arena, size_t first, size_t end, HoneError* error);

}  // namespace hone::runtime
