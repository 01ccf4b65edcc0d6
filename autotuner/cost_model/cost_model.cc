#include "autotuner/cost_model/cost_model.h"

#include <cstddef>
#include <mutex>
#include <utility>

#include "support/status.h"

namespace hone::autotuner {
namespace {

// Training again only once the samples have grown by a share keeps its total cost linear.
constexpr size_t kMinNewSamples = 12;
constexpr double kMinGrowth = 0.15;

class BoostedCostModel final : public CostModel {
 public:
  explicit BoostedCostModel(Ranker start) : start_(std::move(start)), current_(start_) {}

  void Learn(int workload, const loop::Cost& cost, double time) override {
    const std::scoped_lock lock(mutex_);
    if (static_cast<size_t>(workload) >= groups_.size()) groups_.resize(workload + 1);
    if (!groups_[workload].empty()) ++comparable_samples_;
    groups_[workload].push_back({cost, time});
  }

  absl::StatusOr<std::vector<double>> Rank(std::span<const loop::Cost* const> candidates) override {
    const std::scoped_lock lock(mutex_);
    const size_t fresh = comparable_samples_ - trained_samples_;
    if (fresh >= kMinNewSamples &&
        static_cast<double>(fresh) >= kMinGrowth * static_cast<double>(trained_samples_)) {
      HONE_ASSIGN_OR_RETURN(current_, start_.Refined(groups_, /*quick=*/true));
      trained_samples_ = comparable_samples_;
    }
    return current_.Score(candidates);
  }

 private:
  std::mutex mutex_;
  Ranker start_;
  Ranker current_;
  std::vector<ExampleGroup> groups_;
  size_t comparable_samples_ = 0;  // A workload's first sample teaches nothing alone.
  size_t trained_samples_ = 0;
};

}  // namespace

std::unique_ptr<CostModel> MakeBoostedCostModel(Ranker start) {
  return std::make_unique<BoostedCostModel>(std::move(start));
}

}  // namespace hone::autotuner
