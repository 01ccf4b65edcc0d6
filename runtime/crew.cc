#include "runtime/crew.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <new>

#include "runtime/processor.h"
#include "runtime/system.h"
#include "runtime/topology.h"

namespace hone::runtime {
namespace {

constinit char this_library = 0;

}  // namespace

// It lives at the start of a mapping that also holds its arrays.
size_t Crew::Bytes(size_t threads) {
  return sizeof(Crew) + threads * (sizeof(Scheduler::Claims) + sizeof(Worker));
}

Crew* Crew::Create(int threads, bool pin) {
  std::byte* memory = MapPages(Bytes(threads));
  return memory == nullptr ? nullptr : new (memory) Crew(threads, pin);
}

Crew::Crew(int threads, bool pin)
    : claims_(reinterpret_cast<Scheduler::Claims*>(this + 1), threads),
      workers_(reinterpret_cast<Worker*>(claims_.data() + threads), threads - 1) {
  std::ranges::uninitialized_value_construct(claims_);
  for (int index = 0; Worker& worker : workers_)
    new (&worker) Worker{.crew = this, .index = ++index, .cpu = -1, .thread = {}};
  if (!pin) return;
  const AllowedCpus allowed;
  if (allowed.cpus().empty()) return;
  for (Worker& worker : workers_)
    worker.cpu = allowed.cpus()[worker.index % allowed.cpus().size()].number;
}

int Crew::Muster() {
  const pid_t process = getpid();
  if (!TryLock(process)) return 0;  // Whoever has the lock sees to them.
  const int error = process_ == process ? 0 : StartWorkers();
  locked_by_.store(0, std::memory_order_release);
  return error;
}

int Crew::StartWorkers() {
  process_ = getpid();
  library_ = &this_library;
  scheduler_.Reset(claims_);
  for (started_ = 0; started_ < workers_.size(); ++started_) {
    Worker& worker = workers_[started_];
    if (const int error = worker.thread.Start(Work, &worker); error != 0) return error;
  }
  return 0;
}

void* Crew::Work(void* argument) {
  const Worker& worker = *static_cast<Worker*>(argument);
  if (worker.cpu >= 0) PinThisThread(worker.cpu);
  const KernelFloatMode mode;
  worker.crew->scheduler_.Follow(worker.index);
  return nullptr;
}

// A caller that finds the crew busy runs its own phases, and asks again before each.
void Crew::Run(const Job& job, Waits waits) {
  const KernelFloatMode mode;
  // The VM's scalar steps would spend most of their time on waking the workers.
  const bool shares =
      threads() > 1 && std::ranges::any_of(std::span(job.phases, job.phase_count),
                                           [](const Phase& phase) { return phase.tasks > 1; });
  const pid_t process = shares ? getpid() : 0;
  for (size_t index = 0; index < job.phase_count; ++index) {
    if (shares && leaving_in_.load(std::memory_order_relaxed) != process && TryLock(process)) {
      // A forked child has the crew's memory and none of its threads.
      if (process_ != process) StartWorkers();
      scheduler_.Lead(job, waits, index);
      locked_by_.store(0, std::memory_order_release);
      return;
    }
    RunAlone(job, index);
  }
}

void Crew::Release() {
  if (library_ == &this_library) {
    const pid_t process = getpid();
    // Callers who keep the crew busy would otherwise never leave a turn.
    while (!TryLock(process)) {
      leaving_in_ = process;
      sched_yield();
    }
    if (library_ == &this_library && process_ == process) {
      scheduler_.Stop();
      for (const Worker& worker : workers_.first(started_)) worker.thread.Join();
      process_ = 0;
      library_ = nullptr;
    }
    leaving_in_ = 0;
    locked_by_.store(0, std::memory_order_release);
  }
  if (--holders_ == 0) UnmapPages(reinterpret_cast<std::byte*>(this), Bytes(claims_.size()));
}

// The lock holds a process id, so that one held in the parent is free in the child.
bool Crew::TryLock(pid_t process) {
  pid_t holder = locked_by_.load(std::memory_order_relaxed);
  return holder != process &&
         locked_by_.compare_exchange_strong(holder, process, std::memory_order_acquire);
}

}  // namespace hone::runtime
