#include "autotuner/shard.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <string>
#include <tuple>

#include "compiler/driver/workload_size.h"

namespace hone::autotuner {

std::vector<bool> WorkloadsOf(const Shard& shard, const passes::KernelGraph& network) {
  // About what a core computes in the time that it takes to fetch a byte.
  constexpr double kFlopsPerByte = 8;
  std::vector<double> calls(network.workloads.size());
  for (const passes::WorkloadCall& call : network.calls) ++calls[call.workload];
  std::vector<std::tuple<double, std::string, size_t>> by_work;
  for (const Workload& workload : network.workloads) {
    const double work = 1 + CountFlops(workload) + kFlopsPerByte * driver::CountBytes(workload);
    by_work.emplace_back(calls[by_work.size()] * work, WorkloadKey(workload), by_work.size());
  }
  // The largest goes first, each to the shard that has least.
  std::ranges::sort(by_work, std::greater());
  std::vector<double> loads(std::min<size_t>(shard.count, by_work.size()));
  std::vector<bool> chosen(by_work.size());
  for (const auto& [work, key, index] : by_work) {
    const auto least = std::ranges::min_element(loads);
    *least += work;
    chosen[index] = least - loads.begin() + 1 == shard.number;
  }
  return chosen;
}

}  // namespace hone::autotuner
