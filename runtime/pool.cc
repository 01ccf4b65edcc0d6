#include "runtime/pool.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <new>
#include <span>

#include "runtime/error.h"
#include "runtime/processor.h"
#include "runtime/scheduler.h"
#include "runtime/system.h"
#include "runtime/thread.h"

namespace hone::runtime {
namespace {

// Lives at the start of a mapping that also holds its arrays.
class Pool : public HonePool {
 public:
  static size_t Bytes(size_t threads) {
    return sizeof(Pool) + threads * (sizeof(Scheduler::Claims) + sizeof(Worker));
  }

  Pool(int thread_count, bool pin)
      : HonePool{kPoolVersion, thread_count,
                 [](HonePool* pool, const Job& job) { static_cast<Pool*>(pool)->Run(job); },
                 [](HonePool* pool) { static_cast<Pool*>(pool)->Release(); }},
        claims_(reinterpret_cast<Scheduler::Claims*>(this + 1), thread_count),
        workers_(reinterpret_cast<Worker*>(claims_.data() + thread_count), thread_count - 1),
        pin_(pin) {
    std::ranges::uninitialized_value_construct(claims_);
    std::ranges::uninitialized_value_construct(workers_);
  }

  // Returns 0 or an errno. The pool works with however many started.
  int StartWorkers() {
    process_ = getpid();
    scheduler_.Reset(claims_);
    for (started_ = 0; started_ < workers_.size(); ++started_) {
      Worker& worker = workers_[started_];
      worker.pool = this;
      worker.index = static_cast<int>(started_) + 1;
      if (const int error = worker.thread.Start(Work, &worker); error != 0) return error;
    }
    return 0;
  }

  void Release() {
    if (process_ == getpid()) {
      scheduler_.Stop();
      for (const Worker& worker : workers_.first(started_)) worker.thread.Join();
    }
    UnmapPages(reinterpret_cast<std::byte*>(this), Bytes(threads));
  }

 private:
  struct Worker {
    Pool* pool = nullptr;
    int index = 0;
    Thread thread;
  };

  static void* Work(void* argument) {
    const Worker& worker = *static_cast<Worker*>(argument);
    if (worker.pool->pin_) PinThisThread(worker.index);
    const KernelFloatMode mode;
    worker.pool->scheduler_.Follow(worker.index);
    return nullptr;
  }

  // A caller that finds the pool busy runs its own phases, and asks again before each.
  void Run(const Job& job) {
    const KernelFloatMode mode;
    // The VM's scalar steps would spend most of their time on waking the workers.
    const bool shares =
        threads > 1 && std::ranges::any_of(std::span(job.phases, job.phase_count),
                                           [](const Phase& phase) { return phase.tasks > 1; });
    const pid_t process = shares ? getpid() : 0;
    for (size_t index = 0; index < job.phase_count; ++index) {
      if (shares && TryLock(process)) {
        // A forked child has the pool's memory and none of its threads.
        if (process_ != process) StartWorkers();
        scheduler_.Lead(job, index);
        locked_by_.store(0, std::memory_order_release);
        return;
      }
      RunAlone(job, index);
    }
  }

  // The lock holds a process id, so that one held in the parent is free in the child.
  bool TryLock(pid_t process) {
    pid_t holder = locked_by_.load(std::memory_order_relaxed);
    return holder != process &&
           locked_by_.compare_exchange_strong(holder, process, std::memory_order_acquire);
  }

  std::span<Scheduler::Claims> claims_;
  std::span<Worker> workers_;
  size_t started_ = 0;
  bool pin_;
  pid_t process_ = 0;  // The one that the workers are in.
  std::atomic<pid_t> locked_by_ = 0;
  Scheduler scheduler_;
};

}  // namespace

HoneStatus CreatePool(int threads, bool pin, HonePool** pool, HoneError* error) {
  if (threads < 1 || threads > kMaxThreads) {
    return Fail(error, HONE_INVALID_ARGUMENT, "a pool has 1 to %d threads, not %d", kMaxThreads,
                threads);
  }
  std::byte* memory = MapPages(Pool::Bytes(threads));
  if (memory == nullptr) return Fail(error, HONE_OUT_OF_MEMORY, "out of memory for a pool");
  auto* created = new (memory) Pool(threads, pin);
  if (const int cause = created->StartWorkers(); cause != 0) {
    created->Release();
    return Fail(error, HONE_OUT_OF_MEMORY, "cannot start a pool of %d threads: %s; ask for fewer",
                threads, strerror(cause));
  }
  *pool = created;
  return HONE_OK;
}

}  // namespace hone::runtime
