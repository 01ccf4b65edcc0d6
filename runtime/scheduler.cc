#include "runtime/scheduler.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "runtime/processor.h"
#include "runtime/system.h"

namespace hone::runtime {
namespace {

constexpr uint64_t kUnitMask = 0xffff;
constexpr uint64_t kMaxUnitsPerThread = 0xff;
constexpr unsigned kBackShift = 8;

// A wait longer than most tasks suggests that the thread waited for has no CPU, so offer it ours.
constexpr int64_t kYieldAfterNanoseconds = 100'000;
// Waking costs tens of microseconds, which is small beside a wait this long.
constexpr int64_t kSleepAfterNanoseconds = 1'000'000;
constexpr int kSpinsBetweenClocks = 64;

uint64_t Units(uint64_t ticket) { return ticket & kUnitMask; }
uint64_t Serial(uint64_t word) { return word & ~kUnitMask; }

}  // namespace

void RunAlone(const Job& job, size_t index, size_t thread) {
  const Phase phase = job.phases[index];
  const int64_t start = job.nanoseconds == nullptr ? 0 : Nanoseconds();
  for (int64_t task = 0; task < phase.tasks; ++task)
    phase.function(phase.arguments, phase.symbols, job.scratch + thread * job.scratch_stride, task);
  if (job.nanoseconds != nullptr) job.nanoseconds[index] = Nanoseconds() - start;
}

void Scheduler::Reset(std::span<Claims> claims) {
  claims_ = claims;
  for (Claims& entry : claims_) entry.word = 0;
  ticket_ = 0;
  futex_ = 0;
}

void Scheduler::Lead(const Job& job, size_t first) {
  job_ = job;
  Open(first, 0);
  for (Ticket ticket = ticket_; Units(ticket) != 0; ticket = AwaitChange(ticket)) Drain(ticket, 0);
}

void Scheduler::Follow(size_t thread) {
  for (Ticket ticket = ticket_; !stopping_; ticket = AwaitChange(ticket)) Drain(ticket, thread);
}

void Scheduler::Stop() {
  stopping_ = true;
  Publish(0);
}

// Opens the next phase that has tasks to share, or ends the job. A lone task is run here, since
// handing it over would cost more than most of them take.
void Scheduler::Open(size_t first, size_t thread) {
  size_t index = first;
  for (; index < job_.phase_count && job_.phases[index].tasks <= 1; ++index)
    RunAlone(job_, index, thread);
  if (index == job_.phase_count) {
    Publish(0);
    return;
  }
  const Phase phase = job_.phases[index];
  const uint64_t units = std::min(
      {static_cast<uint64_t>(phase.tasks), claims_.size() * kMaxUnitsPerThread, kUnitMask});
  unfinished_units_.store(units, std::memory_order_relaxed);
  if (job_.nanoseconds != nullptr) opened_at_ = Nanoseconds();
  phase_ = phase;
  phase_index_ = index;
  Publish(units);
}

void Scheduler::Publish(uint64_t units) {
  // Sequentially consistent, like AwaitChange: either it sees the ticket or this sees its flag.
  ticket_ = Serial(ticket_.load(std::memory_order_relaxed)) + (kUnitMask + 1) + units;
  uint32_t futex = futex_;
  if (futex % 2 == 1 && futex_.compare_exchange_strong(futex, futex + 1)) {
    syscall(SYS_futex, &futex_, FUTEX_WAKE_PRIVATE, INT_MAX);
  }
}

void Scheduler::Drain(Ticket ticket, size_t thread) {
  size_t owner = thread;
  do {
    if (const uint64_t units = DrainRange(ticket, owner, thread); units != 0) Finish(units, thread);
    if (++owner == claims_.size()) owner = 0;
  } while (owner != thread && ticket_.load(std::memory_order_relaxed) == ticket);
}

// Runs what it can claim of `owner`'s range, and returns the number of units.
uint64_t Scheduler::DrainRange(Ticket ticket, size_t owner, size_t thread) {
  const uint64_t units = Units(ticket);
  const uint64_t threads = claims_.size();
  const uint64_t begin = (owner * units + threads - 1) / threads;
  const uint64_t size = ((owner + 1) * units + threads - 1) / threads - begin;
  if (size == 0) return 0;

  uint64_t done = 0;
  for (uint64_t position = 0; Claim(ticket, claims_[owner], size, owner != thread, position);) {
    const Phase phase = phase_;
    std::byte* scratch = job_.scratch + thread * job_.scratch_stride;
    const auto tasks = static_cast<uint64_t>(phase.tasks);
    const auto first_task = [&](uint64_t unit) {
      return static_cast<int64_t>(tasks == units ? unit : unit * tasks / units);
    };
    const int64_t end = first_task(begin + position + 1);
    for (int64_t task = first_task(begin + position); task < end; ++task) {
      phase.function(phase.arguments, phase.symbols, scratch, task);
    }
    ++done;
  }
  return done;
}

bool Scheduler::Claim(Ticket ticket, Claims& claims, uint64_t size, bool steal,
                      uint64_t& position) {
  uint64_t word = claims.word.load(std::memory_order_acquire);
  while (true) {
    uint64_t counts = word;
    if (Serial(word) != Serial(ticket)) {
      // The word is older than the ticket if the ticket is still good. And then the phase cannot
      // end without changing the word, which would fail the exchange below.
      if (ticket_.load(std::memory_order_acquire) != ticket) return false;
      counts = Serial(ticket);
    }
    const uint64_t front = counts & kMaxUnitsPerThread;
    const uint64_t back = (counts >> kBackShift) & kMaxUnitsPerThread;
    if (front + back == size) return false;
    position = steal ? size - 1 - back : front;
    const uint64_t claimed = counts + (steal ? 1U << kBackShift : 1U);
    if (claims.word.compare_exchange_weak(word, claimed, std::memory_order_acq_rel)) return true;
  }
}

void Scheduler::Finish(uint64_t units, size_t thread) {
  if (unfinished_units_.fetch_sub(units, std::memory_order_acq_rel) != units) return;
  if (job_.nanoseconds != nullptr) job_.nanoseconds[phase_index_] = Nanoseconds() - opened_at_;
  Open(phase_index_ + 1, thread);
}

Scheduler::Ticket Scheduler::AwaitChange(Ticket ticket) {
  int64_t start = 0;
  while (true) {
    for (int spin = 0; spin < kSpinsBetweenClocks; ++spin) {
      if (const Ticket now = ticket_.load(std::memory_order_acquire); now != ticket) return now;
      Relax();
    }
    const int64_t now = Nanoseconds();
    if (start == 0) start = now;
    if (now - start > kSleepAfterNanoseconds) {
      const uint32_t futex = futex_.fetch_or(1) | 1U;
      if (ticket_ == ticket) syscall(SYS_futex, &futex_, FUTEX_WAIT_PRIVATE, futex, nullptr);
    } else if (now - start > kYieldAfterNanoseconds) {
      sched_yield();
    }
  }
}

}  // namespace hone::runtime
