#include "compiler/loop/many_cores.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace hone::loop {
namespace {

// The ticket and the count of finished tasks pass from cache to cache, which takes longer the
// further apart the cores are.
constexpr double kBarrierCyclesOfTwo = 2500;
constexpr double kBarrierCyclesForEachThread = 100;
constexpr double kBarrierCyclesAcrossCaches = 1500;

// Larger processors have more memory channels, but not in proportion to their cores. A node of n
// cores feeds this times √n of them at the rate of one alone.
constexpr double kFedCores = 3;

}  // namespace

double BarrierCycles(const Target& target) {
  return kBarrierCyclesOfTwo + kBarrierCyclesForEachThread * std::max(target.threads - 2, 0) +
         (target.L3Caches() > 1 ? kBarrierCyclesAcrossCaches : 0);
}

double MemoryCrowding(const Target& target) {
  return std::max(std::sqrt(1.0 * target.threads / target.MemoryNodes()) / kFedCores, 1.0);
}

double Makespan(std::span<const ReplayedPhase> phases, int threads) {
  std::vector<double> free_at(threads);
  std::vector<double> ends;  // Of the last phase's tasks.
  double end = 0;
  double end_before = 0;
  for (const ReplayedPhase& phase : phases) {
    const double opens =
        phase.opening +
        (phase.waits.empty() ? end : std::max(std::ranges::min(free_at), end_before));
    for (double& time : free_at) time = std::max(time, opens);
    const std::vector<double> earlier_ends =
        std::exchange(ends, std::vector<double>(phase.tasks.size()));
    end_before = end;
    end = std::max(end, opens);
    const double earliest_end = std::max(opens, end_before) + phase.least;

    std::vector<std::pair<size_t, size_t>> shares;
    const auto start_of = [&](size_t thread) {
      return (thread * ends.size() + threads - 1) / threads;
    };
    for (int thread = 0; thread < threads; ++thread)
      shares.emplace_back(start_of(thread), start_of(thread + 1));
    for (size_t left = ends.size(); left > 0; --left) {
      const auto thread = std::ranges::min_element(free_at) - free_at.begin();
      auto owner = thread;
      while (shares[owner].first == shares[owner].second) owner = (owner + 1) % threads;
      const size_t task = owner == thread ? shares[owner].first++ : --shares[owner].second;
      double& now = free_at[thread];
      if (!phase.waits.empty()) {
        for (size_t i = phase.waits[task].first; i < phase.waits[task].second; ++i)
          now = std::max(now, earlier_ends[i]);
      }
      ends[task] = now += phase.tasks[task];
      end = std::max(end, now);
    }
    // Memory has held every thread back.
    if (end < earliest_end) std::ranges::fill(free_at, end = earliest_end);
  }
  return end;
}

}  // namespace hone::loop
