// Decides which workload gets the next round of trials.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace hone::autotuner {

struct Prospect {
  bool open = true;       // Whether anything is left to try.
  bool in_round = false;  // Another lane is at work on it.
  int64_t calls = 1;
  double flops = 0;              // Of one call.
  double seconds = 0;            // Of one call, with the best schedule so far.
  int64_t trials = 0;            // Those of earlier runs included.
  double recent_gain = 0;        // The share of its time that a round has lately taken off.
  double seconds_per_trial = 0;  // 0 until it is known.
  int64_t fruitless_trials = 0;  // In this run, since its last gain of note.
};

// Closes the workloads whose fruitless trials show that little more is to gain. The greater a
// workload's share of the network's time, the more of them it takes. Says whether it closed any.
bool CloseConverged(std::span<Prospect> prospects);

// The open workload from which the network can expect to gain most for a second of tuning, of those
// in no round. If it would take a machine from another round, which `competes` says, it must
// promise nearly as much.
std::optional<size_t> ChooseWorkload(std::span<const Prospect> prospects, bool competes);

}  // namespace hone::autotuner
