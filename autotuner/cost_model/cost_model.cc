#include "autotuner/cost_model/cost_model.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "autotuner/cost_model/booster.h"
#include "compiler/loop/cost.h"
#include "support/status.h"

namespace hone {
namespace {

// Training again only once the samples have grown by a share keeps its total cost linear.
constexpr size_t kMinNewSamples = 8;
constexpr double kMinGrowth = 0.08;

double LogSeconds(const Cost& cost) { return std::log(std::max(cost.seconds, 1e-12)); }

class BoostedCostModel final : public CostModel {
 public:
  void Learn(int workload, const Cost& cost, double time) override {
    if (static_cast<size_t>(workload) >= groups_.size()) groups_.resize(workload + 1);
    Group& group = groups_[workload];
    if (!group.anchor) {
      group.anchor = LogSeconds(cost);
    } else {
      ++comparable_samples_;
    }
    group.best_time = std::min(group.best_time, time);
    samples_.push_back({workload, time, std::log(time) - LogSeconds(cost)});
    AppendRow(workload, cost, features_);
  }

  absl::StatusOr<std::vector<double>> Rank(int workload,
                                           std::span<const Cost* const> candidates) override {
    const size_t fresh = comparable_samples_ - trained_samples_;
    if (fresh >= kMinNewSamples &&
        static_cast<double>(fresh) >= kMinGrowth * static_cast<double>(trained_samples_)) {
      HONE_RETURN_IF_ERROR(Train());
    }
    std::vector<double> scores;
    FeatureMatrix features;
    for (const Cost* cost : candidates) {
      scores.push_back(LogSeconds(*cost));
      AppendRow(workload, *cost, features);
    }
    if (!booster_ || candidates.empty()) return scores;
    HONE_ASSIGN_OR_RETURN(const std::vector<float> corrections, booster_->Predict(features));
    for (size_t i = 0; i < scores.size(); ++i) scores[i] += corrections[i];
    return scores;
  }

 private:
  struct Group {
    std::optional<double> anchor;  // LogSeconds of its first sample.
    double best_time = std::numeric_limits<double>::infinity();
  };
  struct Sample {
    int workload;
    double time;
    double error;  // Of the analytic estimate, as a logarithm.
  };

  void AppendRow(int workload, const Cost& cost, FeatureMatrix& matrix) const {
    constexpr float kMissing = std::numeric_limits<float>::quiet_NaN();
    matrix.columns = cost.features.size() + 2;
    for (const float value : cost.features) {
      matrix.values.push_back(std::isfinite(value) ? value : kMissing);
    }
    const double estimate = LogSeconds(cost);
    matrix.values.push_back(static_cast<float>(estimate));
    // Lets the trees learn how far to trust a predicted gain, whatever the workload's size.
    const std::optional<double> anchor =
        static_cast<size_t>(workload) < groups_.size() ? groups_[workload].anchor : std::nullopt;
    matrix.values.push_back(anchor ? static_cast<float>(estimate - *anchor) : kMissing);
  }

  // Squared error up to an offset for each workload, since only the order within one matters.
  // Samples weigh by their speed: telling two slow schedules apart is of no use.
  void Differentiate(std::span<const float> predictions, std::span<float> gradients,
                     std::span<float> hessians) const {
    std::vector<double> sums(groups_.size());
    std::vector<double> weights(groups_.size());
    for (size_t i = 0; i < samples_.size(); ++i) {
      const Sample& sample = samples_[i];
      hessians[i] = static_cast<float>(groups_[sample.workload].best_time / sample.time);
      sums[sample.workload] += hessians[i] * (predictions[i] - sample.error);
      weights[sample.workload] += hessians[i];
    }
    for (size_t i = 0; i < samples_.size(); ++i) {
      const Sample& sample = samples_[i];
      const double offset = sums[sample.workload] / weights[sample.workload];
      gradients[i] = static_cast<float>(hessians[i] * (predictions[i] - sample.error - offset));
    }
  }

  absl::Status Train() {
    HONE_ASSIGN_OR_RETURN(
        booster_, Booster::Train(features_, [this](auto... spans) { Differentiate(spans...); }));
    trained_samples_ = comparable_samples_;
    return absl::OkStatus();
  }

  std::vector<Group> groups_;
  std::vector<Sample> samples_;
  FeatureMatrix features_;         // A row for each sample.
  size_t comparable_samples_ = 0;  // A workload's first sample teaches nothing alone.
  size_t trained_samples_ = 0;
  std::optional<Booster> booster_;
};

}  // namespace

std::unique_ptr<CostModel> MakeBoostedCostModel() { return std::make_unique<BoostedCostModel>(); }

}  // namespace hone
