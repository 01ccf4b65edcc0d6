// The choices that lead to schedules near a given one. A trace here must carry its options.
#pragma once

#include <string>
#include <vector>

#include "compiler/schedule/space.h"
#include "compiler/schedule/trace.h"
#include "support/random.h"

namespace hone::autotuner {

// The same for traces that give the same kernel.
std::string StepsKey(const schedule::Trace& trace);

// Changes one to three decisions, mostly to an adjacent option.
schedule::Choices Mutate(const schedule::Trace& trace, Random& random);

// Every way to move one decision to an adjacent option.
std::vector<schedule::Choices> Neighbours(const schedule::Trace& trace);

// Whether `choices` names most of the trace's decisions, as those of a like workload do.
bool Resembles(const schedule::Choices& choices, const schedule::Trace& trace);

}  // namespace hone::autotuner
