// A model of how threads share a phase, for any number of them. The estimate uses its terms, and a
// replay puts measured times through it.
#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "compiler/target/target.h"

namespace hone::loop {

// A typical server core. Only the proportions of costs decide between schedules.
inline constexpr double kCyclesPerSecond = 3e9;

// From the end of a phase's last task until every thread has begun the next phase.
double BarrierCycles(const Target& target);

// How many times slower each thread gets bytes from memory when all of them ask at once.
double MemoryCrowding(const Target& target);

struct ReplayedPhase {
  std::vector<double> tasks;  // Each one's time.
  // For each task, the first and one past the last of the phase before that it waits for. Empty if
  // all wait for all.
  std::vector<std::pair<size_t, size_t>> waits = {};
  double opening = 0;  // From when it may open until its tasks can be claimed.
  double least = 0;    // What memory allows for the whole of it.
};

// When the last task ends, if threads claim them as the runtime's do.
double Makespan(std::span<const ReplayedPhase> phases, int threads);

}  // namespace hone::loop
