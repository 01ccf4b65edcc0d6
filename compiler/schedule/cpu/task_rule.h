// The rule for the outer loops: which units become phases, and how those are cut into tasks.
#pragma once

#include <span>

#include "compiler/schedule/cpu/tile_rule.h"
#include "compiler/schedule/decider.h"
#include "compiler/schedule/schedule.h"
#include "compiler/target/target.h"

namespace hone::schedule {

// Takes tiled units, consumers first. Each is either a phase of its own, or a guest that every task
// of its consumers' phase computes for itself, in the cache. This completes the schedule.
void FormTasks(std::span<const Unit> units, const Target& target, Schedule& schedule,
               Decider& decider);

}  // namespace hone::schedule
