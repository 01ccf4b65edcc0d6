#include "autotuner/cost_model/ranker.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "support/sha256.h"
#include "support/status.h"

namespace hone::autotuner {
namespace {

// An error beyond this many logarithms pulls no harder, since it may be an interrupted timing.
constexpr double kLargestPull = 0.15;

void AppendRow(const loop::Cost& cost, FeatureMatrix& matrix) {
  matrix.columns = cost.features.size();
  for (const float value : cost.features) {
    matrix.values.push_back(std::isfinite(value) ? value : std::numeric_limits<float>::quiet_NaN());
  }
}

// Few examples would teach many trees only their noise.
BoosterShape ShapeFor(size_t examples, bool quick) {
  if (examples < 4'000) return {32, 12, 0.2, 2, 4, 0.5};
  if (examples < 20'000 || quick) return {120, 24, 0.1, 4, 8, 0.4};
  return {480, 48, 0.07, 8, 20, 0.3};
}

// The squared error of every pair's ratio within a group, which is the error of each example up to
// an offset for its group. Examples weigh by their speed: telling two slow ones apart is of no use.
class RankingLoss {
 public:
  void AddGroup(const ExampleGroup& group, std::span<const double> scores) {
    const double best = std::ranges::min(group, {}, &Example::time).time;
    for (size_t i = 0; i < group.size(); ++i) {
      wanted_.push_back(std::log(group[i].time) - scores[i]);
      weights_.push_back(best / group[i].time);
    }
    ends_.push_back(wanted_.size());
  }

  void operator()(std::span<const float> predictions, std::span<float> gradients,
                  std::span<float> hessians) const {
    size_t begin = 0;
    for (const size_t end : ends_) {
      double sum = 0;
      double weight = 0;
      for (size_t i = begin; i < end; ++i) {
        sum += weights_[i] * (predictions[i] - wanted_[i]);
        weight += weights_[i];
      }
      for (size_t i = begin; i < end; ++i) {
        const double error = predictions[i] - wanted_[i] - sum / weight;
        gradients[i] =
            static_cast<float>(weights_[i] * std::clamp(error, -kLargestPull, kLargestPull));
        hessians[i] = static_cast<float>(weights_[i]);
      }
      begin = end;
    }
  }

 private:
  std::vector<double> wanted_;
  std::vector<double> weights_;
  std::vector<size_t> ends_;  // Of the groups.
};

}  // namespace

size_t CountExamples(std::span<const ExampleGroup> groups) {
  size_t count = 0;
  for (const ExampleGroup& group : groups) count += group.size();
  return count;
}

absl::StatusOr<Ranker> Ranker::Refined(std::span<const ExampleGroup> groups, bool quick) const {
  FeatureMatrix features;
  RankingLoss loss;
  for (const ExampleGroup& group : groups) {
    if (group.size() < 2) continue;
    HONE_ASSIGN_OR_RETURN(const std::vector<double> scores, Score(group));
    loss.AddGroup(group, scores);
    for (const Example& example : group) AppendRow(example.cost, features);
  }
  if (features.rows() == 0) return InvalidError("no workload has two timed schedules to compare");
  Ranker refined = *this;
  HONE_ASSIGN_OR_RETURN(
      refined.layers_.emplace_back(),
      Booster::Train(features, loop::kCostFeatureVersion, ShapeFor(features.rows(), quick), loss));
  return refined;
}

absl::StatusOr<std::string> Ranker::SaveLayer(Booster::Format format) const {
  if (layers_.empty()) return BugError("the estimate has no layer to save");
  return layers_.back().Save(format);
}

absl::StatusOr<Ranker> Ranker::WithLayer(std::string_view saved) const {
  Ranker ranker = *this;
  HONE_ASSIGN_OR_RETURN(ranker.layers_.emplace_back(),
                        Booster::Load(saved, loop::kCostFeatureVersion));
  ranker.fingerprint_ += Sha256(saved);
  return ranker;
}

absl::StatusOr<std::vector<double>> Ranker::Score(
    std::span<const loop::Cost* const> candidates) const {
  std::vector<double> scores;
  FeatureMatrix features;
  for (const loop::Cost* cost : candidates) {
    scores.push_back(std::log(std::max(cost->seconds, 1e-12)));
    AppendRow(*cost, features);
  }
  if (candidates.empty()) return scores;
  for (const Booster& layer : layers_) {
    HONE_ASSIGN_OR_RETURN(const std::vector<float> corrections, layer.Predict(features));
    for (size_t i = 0; i < scores.size(); ++i) scores[i] += corrections[i];
  }
  return scores;
}

absl::StatusOr<std::vector<double>> Ranker::Score(const ExampleGroup& group) const {
  std::vector<const loop::Cost*> costs;
  for (const Example& example : group) costs.push_back(&example.cost);
  return Score(costs);
}

}  // namespace hone::autotuner
