#include "autotuner/neighbours.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>

#include "absl/status/statusor.h"
#include "compiler/loop/profile.h"
#include "compiler/loop/statement.h"
#include "compiler/tensor/parse_workload.h"

namespace hone::autotuner {

NeighbourIndex::Outline::Outline(const Workload& workload, int threads) {
  double most = -1;
  for (const Stage& stage : workload.stages) {
    std::vector<double> extents;
    for (const Expr& extent : stage.extents) {
      extents.push_back(std::log2(std::max<int64_t>(loop::EvaluateIndex(extent, {}), 1)));
    }
    if (const double points = std::reduce(extents.begin(), extents.end()); points > most) {
      most = points;
      rank = stage.rank;
      logarithms = std::move(extents);
    }
  }
  logarithms.push_back(std::log2(threads));
  logarithms.push_back(std::log2(workload.stages.size() + 1));
}

NeighbourIndex::NeighbourIndex(std::span<const TunedWorkload> tuned) {
  for (const TunedWorkload& entry : tuned) {
    const absl::StatusOr<Workload> workload = ParseWorkload(entry.definition);
    if (workload.ok()) outlines_.emplace_back(*workload, entry.threads).tuned = &entry;
  }
}

std::vector<const TunedWorkload*> NeighbourIndex::Nearest(const Workload& workload, int threads,
                                                          size_t count) const {
  const Outline wanted(workload, threads);
  std::vector<std::pair<double, const TunedWorkload*>> alike;
  for (const Outline& other : outlines_) {
    if (other.rank != wanted.rank || other.logarithms.size() != wanted.logarithms.size()) continue;
    double distance = 0;
    for (size_t i = 0; i < wanted.logarithms.size(); ++i) {
      distance += std::abs(other.logarithms[i] - wanted.logarithms[i]);
    }
    alike.emplace_back(distance, other.tuned);
  }
  // Keys break ties, so that the order of the rows cannot.
  std::ranges::sort(alike, {}, [](const auto& entry) {
    return std::tie(entry.first, entry.second->key, entry.second->threads);
  });
  std::vector<const TunedWorkload*> nearest;
  for (size_t i = 0; i < std::min(count, alike.size()); ++i) nearest.push_back(alike[i].second);
  return nearest;
}

}  // namespace hone::autotuner
