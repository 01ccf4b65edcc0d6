// The rules for a processor with no vectors, no cache and little memory.
#pragma once

#include <span>

#include "compiler/schedule/cpu/tile_rule.h"
#include "compiler/schedule/decider.h"
#include "compiler/schedule/schedule.h"

namespace hone::schedule {

// As TileUnit, with a tile of scalars.
void TileScalars(Unit& unit, Schedule& schedule, Decider& decider);

// Orders each unit's loops. A border or another copy is made a strip at a time, where it is read.
void FormStrips(std::span<const Unit> units, Schedule& schedule, Decider& decider);

}  // namespace hone::schedule
