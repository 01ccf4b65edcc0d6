// The choices that lead to schedules near a given one. A trace here must carry its options.
#pragma once

#include <string>
#include <vector>

#include "compiler/schedule/space.h"
#include "compiler/schedule/trace.h"
#include "support/random.h"

namespace hone {

// The same for traces that give the same kernel.
std::string StepsKey(const Trace& trace);

// Changes one to three decisions, mostly to an adjacent option.
Choices Mutate(const Trace& trace, Random& random);

// Every way to move one decision to an adjacent option.
std::vector<Choices> Neighbours(const Trace& trace);

// Whether `choices` names most of the trace's decisions, as those of a like workload do.
bool Resembles(const Choices& choices, const Trace& trace);

}  // namespace hone
