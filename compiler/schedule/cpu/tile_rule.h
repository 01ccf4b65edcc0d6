// The rule for the inner loops: which axis is vectorized, the register tile, packing and unrolling.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/schedule/decider.h"
#include "compiler/schedule/schedule.h"
#include "compiler/target/target.h"

namespace hone::schedule {

// Stages that share one register tile. The host has the loops over tiles, and the others are
// computed in its innermost one: a reduction with the host as its epilogue, or the first half of a
// two-step transform.
struct Unit {
  std::string name;  // The prefix of its decisions.
  int host = 0;
  int member = -1;
  // If the member is a reduction, the host's axis for each of the member's.
  std::vector<int> host_axes;
  int inner = -1;      // A sum that is computed, as a tile too, in each step of such a member.
  int64_t depth = 0;   // If not 0, the host is a reduction that is summed in blocks of this size.
  bool packs = false;  // It only copies an operand into panels.

  // Set by TileUnit.
  std::vector<int> loops;       // The host's, outermost first.
  std::vector<int> axis_loops;  // For each axis of the host, the loop that steps from tile to tile.
  std::vector<int64_t> tile;    // For each axis of the host.
  int packed_axis = -1;         // The host's axis along which tiles must start at a panel.
};

// Applies all of the unit's inner loops but the host's Reorder, since more loops may go outside.
// May add stages that pack operands.
void TileUnit(Unit& unit, const Target& target, Schedule& schedule, Decider& decider);

}  // namespace hone::schedule
