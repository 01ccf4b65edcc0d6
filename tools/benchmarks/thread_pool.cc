// What the runtime's pool costs when tasks do nothing.
#include "rpc/worker/thread_pool.h"

#include <cstdint>
#include <vector>

#include "absl/strings/str_cat.h"
#include "support/status.h"
#include "tools/benchmarks/groups.h"

namespace hone {
namespace {

absl::Status RunEmptyPhases(benchmark::State& state, int threads, int count, int64_t tasks) {
  HONE_ASSIGN_OR_RETURN(ThreadPool pool, ThreadPool::Create(threads));
  const std::vector<runtime::Phase> phases(
      count, {.function = [](void* const*, const int64_t*, void*, int64_t) {}, .tasks = tasks});
  absl::Status status = pool.Run(phases);
  for ([[maybe_unused]] const auto iteration : state) status.Update(pool.Run(phases));
  using benchmark::Counter;
  state.counters["per_phase"] =
      Counter(count, Counter::kIsIterationInvariantRate | Counter::kInvert);
  return status;
}

}  // namespace

void AddThreadPoolBenchmarks(Workbench& workbench) {
  const int threads = workbench.target.threads;
  for (const int phases : {1, 100}) {
    for (const int tasks : {threads, 16 * threads}) {
      workbench.Add(
          absl::StrCat("pool/phases:", phases, "/tasks:", tasks), benchmark::kMicrosecond,
          [=](benchmark::State& state) { return RunEmptyPhases(state, threads, phases, tasks); });
    }
  }
}

}  // namespace hone
