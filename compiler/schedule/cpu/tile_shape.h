// The shapes that a register tile may have on a target.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/target/target.h"

namespace hone::schedule {

struct TileShape {
  int64_t rows = 1;
  int64_t vectors = 1;

  // As a decision's value: 206 is 2 vectors by 6 rows.
  int64_t Encode() const { return vectors * 100 + rows; }
  static TileShape Decode(int64_t value) { return {value % 100, value / 100}; }
};

// What one step of a product takes beside its sums.
struct StepNeeds {
  int64_t registers_for_vector = 1;  // Each is a load too.
  double registers_for_row = 0;      // With none, the rows take turns in one.
  double loads_for_row = 1;
  int64_t rows_in_instruction = 1;
  bool is_paired = false;
};

// The shapes that fit the registers and waste little of a space of `whole`, with the likeliest
// first. Each row has `stacked` accumulators for each vector.
std::vector<TileShape> TileShapes(TileShape whole, int64_t stacked, int registers,
                                  const StepNeeds& needs, const Pipelines& core);

}  // namespace hone::schedule
