#include "compiler/driver/parallel.h"

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "runtime/system.h"

namespace hone::driver {

absl::Status ParallelFor(size_t count, absl::FunctionRef<absl::Status(size_t)> task) {
  const int cores = runtime::AvailableThreads();
  std::vector<absl::Status> results(count);
  // Tasks start in order, so every task before a failed one also runs.
  std::atomic<size_t> next = 0;
  const auto drain = [&] {
    for (size_t index = next++; index < count; index = next++) {
      results[index] = task(index);
      if (!results[index].ok()) next = count;
    }
  };
  {
    std::vector<std::jthread> workers;
    while (workers.size() + 1 < std::min<size_t>(cores, count)) workers.emplace_back(drain);
    drain();
  }
  const auto failure = std::ranges::find_if_not(results, &absl::Status::ok);
  return failure == results.end() ? absl::OkStatus() : *failure;
}

}  // namespace hone::driver
