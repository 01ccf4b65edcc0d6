// Shares the tasks of a job among threads, without locks.
//
// A phase is cut into units, each a run of tasks, and each thread owns a contiguous range of them.
// It claims its own from the front and then steals from the back of the others'. Whoever finishes
// the last unit opens the next phase. No thread is ever waited for unless it holds a unit.
//
// All that is needed to make a claim is in one atomic word, the ticket. The job's memory is read
// only while holding a claim, so a thread that wakes up late touches nothing that has been freed.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/phase.h"
#include "runtime/pool.h"

namespace hone::runtime {

// Two cache lines, because processors fetch them in pairs.
inline constexpr size_t kFalseSharingBytes = 128;

// Runs all the tasks of one phase, with the scratch of `thread`.
void RunAlone(const Job& job, size_t index, size_t thread = 0);

class Scheduler {
 public:
  // The units claimed from a thread's range: a phase's serial number, then 8 bits each for the
  // counts from the back and the front. An old number means that none is claimed, so a new phase
  // resets nothing.
  struct alignas(kFalseSharingBytes) Claims {
    std::atomic<uint64_t> word = 0;
  };

  // Takes one entry for each thread. Forgets any earlier job.
  void Reset(std::span<Claims> claims);

  // Runs `job` from phase `first` on, as thread 0. One caller at a time.
  void Lead(const Job& job, size_t first);

  // Works on each job as `thread`, until Stop.
  void Follow(size_t thread);
  void Stop();

 private:
  // A serial number above 16 bits that count the open phase's units, which are 0 between jobs.
  using Ticket = uint64_t;

  void Open(size_t first, size_t thread);
  void Publish(uint64_t units);
  void Drain(Ticket ticket, size_t thread);
  uint64_t DrainRange(Ticket ticket, size_t owner, size_t thread);
  bool Claim(Ticket ticket, Claims& claims, uint64_t size, bool steal, uint64_t& position);
  void Finish(uint64_t units, size_t thread);
  Ticket AwaitChange(Ticket ticket);

  // Written once for each phase, and fetched together.
  alignas(kFalseSharingBytes) std::atomic<Ticket> ticket_ = 0;
  Phase phase_;
  size_t phase_index_ = 0;
  int64_t opened_at_ = 0;

  alignas(kFalseSharingBytes) std::atomic<uint64_t> unfinished_units_ = 0;

  // Rarely written.
  alignas(kFalseSharingBytes) Job job_;
  std::span<Claims> claims_;
  std::atomic<uint32_t> futex_ = 0;  // Odd if a thread may be asleep.
  std::atomic<bool> stopping_ = false;
};

}  // namespace hone::runtime
