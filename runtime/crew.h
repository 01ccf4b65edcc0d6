// The workers of a pool, and their scheduler.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <span>

#include "runtime/pool.h"
#include "runtime/scheduler.h"
#include "runtime/thread.h"

namespace hone::runtime {

// Changes with the layout or the behaviour of Crew or Scheduler, since libraries share them.
inline constexpr int kCrewVersion = 1;

// Plain memory, with no pointer to code. Its workers run the code of the library that started them.
// That one sends them home before it goes, and the next job starts others.
class Crew {
 public:
  // Null if there is no memory. It has one holder.
  static Crew* Create(int threads, bool pin);

  int threads() const { return static_cast<int>(claims_.size()); }

  // Starts the workers, unless they are there. Returns 0 or an errno. The crew works with however
  // many started.
  int Muster();
  void Run(const Job& job, Waits waits);

  void AddHolder() { ++holders_; }
  // Stops the workers if they are this library's. Frees the crew if it has no other holder.
  void Release();

 private:
  struct Worker {
    Crew* crew = nullptr;
    int index = 0;
    int cpu = -1;  // If it is pinned.
    Thread thread;
  };

  Crew(int threads, bool pin);
  static size_t Bytes(size_t threads);
  static void* Work(void* argument);
  int StartWorkers();
  bool TryLock(pid_t process);

  std::span<Scheduler::Claims> claims_;
  std::span<Worker> workers_;
  size_t started_ = 0;
  pid_t process_ = 0;                           // The one that the workers are in, or 0.
  std::atomic<const void*> library_ = nullptr;  // An address in the one whose code they run.
  std::atomic<int> holders_ = 1;
  std::atomic<pid_t> locked_by_ = 0;
  std::atomic<pid_t> leaving_in_ = 0;  // The process in which a holder waits for the lock, if any.
  Scheduler scheduler_;
};

}  // namespace hone::runtime
