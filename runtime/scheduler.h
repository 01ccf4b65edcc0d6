// Shares the tasks of a job among threads, without locks.
//
// A phase is cut into units, each a run of tasks, and each thread owns a contiguous range of them.
// It claims its own from the front and then steals from the back of the others'. Whoever finishes
// the last unit opens the next phase. No thread is ever waited for unless it holds a unit.
//
// A phase whose tasks say what they wait for opens early: as soon as a thread finds no unit left to
// claim in the phase before, and the one before that has ended. So at most two are running.
//
// All that is needed to make a claim is in one atomic word, the ticket. The job's memory is read
// only while holding a claim, so a thread that wakes up late touches nothing that has been freed.
#pragma once

#include <array>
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
  void Lead(const Job& job, Waits waits, size_t first);

  // Works on each job as `thread`, until Stop.
  void Follow(size_t thread);
  void Stop();

 private:
  // A serial number, a bit that lets the next phase open early, and 15 bits that count the open
  // phase's units, which are 0 between jobs.
  using Ticket = uint64_t;

  struct OpenPhase {
    Phase phase;
    size_t index = 0;
    const TaskRange* waits = nullptr;  // If it opened early.
  };
  struct alignas(kFalseSharingBytes) Count {
    std::atomic<uint64_t> value = 0;
  };

  uint64_t UnitsOf(size_t index) const;
  bool MayOpenEarly(size_t index) const;
  void Open(size_t first, size_t thread, bool is_early);
  void Publish(uint64_t units);
  void Drain(Ticket ticket, size_t thread);
  uint64_t DrainRange(Ticket ticket, size_t owner, size_t thread);
  bool Claim(Ticket ticket, Claims& claims, uint64_t size, bool steal, uint64_t& position);
  void AwaitTasks(Ticket ticket, TaskRange tasks) const;
  void Finish(Ticket ticket, uint64_t units, size_t thread);
  bool TakeRightToOpen(Ticket after);
  Ticket AwaitChange(Ticket ticket);

  // Written once for each phase, and fetched together. Odd and even serial numbers take turns in
  // each pair.
  alignas(kFalseSharingBytes) std::atomic<Ticket> ticket_ = 0;
  std::array<OpenPhase, 2> open_;
  int64_t opened_at_ = 0;

  // A phase that opened early counts the one before as a unit of its own.
  std::array<Count, 2> unfinished_units_;
  // The last serial number after which a thread has taken the right to open.
  Count succeeded_;
  // For each task that may be waited for, the serial number of the last phase in which it ended.
  std::array<std::array<std::atomic<uint64_t>, kMostAwaitedTasks>, 2> ended_ = {};

  // Rarely written.
  alignas(kFalseSharingBytes) Job job_;
  Waits waits_ = nullptr;
  std::span<Claims> claims_;
  std::atomic<uint32_t> futex_ = 0;  // Odd if a thread may be asleep.
  std::atomic<bool> stopping_ = false;
};

}  // namespace hone::runtime
