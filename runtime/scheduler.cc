#include "runtime/scheduler.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <utility>

#include "runtime/processor.h"
#include "runtime/system.h"

namespace hone::runtime {
namespace {

constexpr uint64_t kUnitMask = 0x7fff;
constexpr uint64_t kAwaitedBit = 0x8000;
constexpr uint64_t kSerialStep = 0x10000;
constexpr uint64_t kMaxUnitsPerThread = 0xff;
constexpr unsigned kBackShift = 8;

// A wait longer than most tasks suggests that the thread waited for has no CPU, so offer it ours.
constexpr int64_t kYieldAfterNanoseconds = 100'000;
// Waking costs tens of microseconds, which is small beside a wait this long.
constexpr int64_t kSleepAfterNanoseconds = 1'000'000;
constexpr int kSpinsBetweenClocks = 64;
constexpr int kSpinsBeforeYielding = 4096;

uint64_t Units(uint64_t ticket) { return ticket & kUnitMask; }
uint64_t Serial(uint64_t word) { return word & ~(kSerialStep - 1); }
size_t Turn(uint64_t ticket) { return ticket / kSerialStep % 2; }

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
  for (Count& count : unfinished_units_) count.value = 0;
  for (auto& turn : ended_) {
    for (std::atomic<uint64_t>& serial : turn) serial.store(0, std::memory_order_relaxed);
  }
  succeeded_.value = 0;
  ticket_ = 0;
  futex_ = 0;
  stopping_ = false;
}

void Scheduler::Lead(const Job& job, Waits waits, size_t first) {
  job_ = job;
  waits_ = waits;
  Open(first, 0, /*is_early=*/false);
  for (Ticket ticket = ticket_; Units(ticket) != 0; ticket = AwaitChange(ticket)) Drain(ticket, 0);
}

void Scheduler::Follow(size_t thread) {
  for (Ticket ticket = ticket_; !stopping_; ticket = AwaitChange(ticket)) Drain(ticket, thread);
}

void Scheduler::Stop() {
  stopping_ = true;
  Publish(0);
}

uint64_t Scheduler::UnitsOf(size_t index) const {
  return std::min({static_cast<uint64_t>(job_.phases[index].tasks),
                   claims_.size() * kMaxUnitsPerThread, kUnitMask});
}

// A profile gives each phase a time of its own.
bool Scheduler::MayOpenEarly(size_t index) const {
  const auto has_task_in_each_unit = [&](size_t phase) {
    return job_.phases[phase].tasks > 1 && std::cmp_equal(job_.phases[phase].tasks, UnitsOf(phase));
  };
  return waits_ != nullptr && job_.nanoseconds == nullptr && index < job_.phase_count &&
         waits_[index] != nullptr && has_task_in_each_unit(index) &&
         has_task_in_each_unit(index - 1);
}

// Opens the next phase that has tasks to share, or ends the job. A lone task is run here, since
// handing it over would cost more than most of them take.
void Scheduler::Open(size_t first, size_t thread, bool is_early) {
  size_t index = first;
  for (; index < job_.phase_count && job_.phases[index].tasks <= 1; ++index)
    RunAlone(job_, index, thread);
  if (index == job_.phase_count) {
    Publish(0);
    return;
  }
  const uint64_t units = UnitsOf(index);
  const size_t turn = Turn(ticket_.load(std::memory_order_relaxed) + kSerialStep);
  // The phase before may have taken its unit off already.
  unfinished_units_[turn].value.fetch_add(units + (is_early ? 1 : 0), std::memory_order_acq_rel);
  if (job_.nanoseconds != nullptr) opened_at_ = Nanoseconds();
  open_[turn] = {job_.phases[index], index, is_early ? waits_[index] : nullptr};
  Publish(units + (MayOpenEarly(index + 1) ? kAwaitedBit : 0));
}

void Scheduler::Publish(uint64_t units) {
  // Sequentially consistent, like AwaitChange: either it sees the ticket or this sees its flag.
  ticket_ = Serial(ticket_.load(std::memory_order_relaxed)) + kSerialStep + units;
  uint32_t futex = futex_;
  if (futex % 2 == 1 && futex_.compare_exchange_strong(futex, futex + 1)) {
    syscall(SYS_futex, &futex_, FUTEX_WAKE_PRIVATE, INT_MAX);
  }
}

void Scheduler::Drain(Ticket ticket, size_t thread) {
  size_t owner = thread;
  do {
    if (const uint64_t units = DrainRange(ticket, owner, thread); units != 0)
      Finish(ticket, units, thread);
    if (++owner == claims_.size()) owner = 0;
  } while (owner != thread && ticket_.load(std::memory_order_relaxed) == ticket);
  const std::atomic<uint64_t>& before = unfinished_units_[1 - Turn(ticket)].value;
  if ((ticket & kAwaitedBit) != 0 && before.load(std::memory_order_acquire) == 0 &&
      TakeRightToOpen(ticket))
    Open(open_[Turn(ticket)].index + 1, thread, /*is_early=*/true);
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
    const auto [phase, index, waits] = open_[Turn(ticket)];
    if (waits != nullptr) AwaitTasks(ticket, waits[begin + position]);
    std::byte* scratch = job_.scratch + thread * job_.scratch_stride;
    const auto tasks = static_cast<uint64_t>(phase.tasks);
    const auto first_task = [&](uint64_t unit) {
      return static_cast<int64_t>(tasks == units ? unit : unit * tasks / units);
    };
    const int64_t end = first_task(begin + position + 1);
    for (int64_t task = first_task(begin + position); task < end; ++task) {
      phase.function(phase.arguments, phase.symbols, scratch, task);
    }
    if ((ticket & kAwaitedBit) != 0)
      ended_[Turn(ticket)][begin + position].store(Serial(ticket), std::memory_order_release);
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

// All of them have been claimed, so they are running.
void Scheduler::AwaitTasks(Ticket ticket, TaskRange tasks) const {
  const Ticket before = Serial(ticket) - kSerialStep;
  for (size_t task = tasks.begin; task < tasks.end; ++task) {
    for (int spin = 0; ended_[Turn(before)][task].load(std::memory_order_acquire) < before;) {
      if (spin < kSpinsBeforeYielding) {
        ++spin;
        Relax();
      } else {
        sched_yield();
      }
    }
  }
}

void Scheduler::Finish(Ticket ticket, uint64_t units, size_t thread) {
  size_t index = open_[Turn(ticket)].index;
  while (unfinished_units_[Turn(ticket)].value.fetch_sub(units, std::memory_order_acq_rel) ==
         units) {
    if ((ticket & kAwaitedBit) == 0 || TakeRightToOpen(ticket)) {
      if (job_.nanoseconds != nullptr) job_.nanoseconds[index] = Nanoseconds() - opened_at_;
      Open(index + 1, thread, /*is_early=*/false);
      return;
    }
    // The next phase has opened early, and this one was a unit of it.
    ticket += kSerialStep;
    ++index;
    units = 1;
  }
}

// Only one thread gets it, and until it has opened a phase the job cannot end.
bool Scheduler::TakeRightToOpen(Ticket after) {
  uint64_t last = succeeded_.value.load(std::memory_order_acquire);
  return last < Serial(after) &&
         succeeded_.value.compare_exchange_strong(last, Serial(after), std::memory_order_acq_rel);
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
