// Predicts the order of a workload's schedules, from the analytic estimate and boosted trees.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "autotuner/cost_model/booster.h"
#include "compiler/loop/cost.h"

namespace hone::autotuner {

struct Example {
  loop::Cost cost;
  double time = 0;  // Positive.
};

// One workload's on one target. Their times have one unit, and do not compare with other groups'.
using ExampleGroup = std::vector<Example>;

size_t CountExamples(std::span<const ExampleGroup> groups);

// The logarithm of the estimate, plus layers of trees that each correct all below them. Immutable,
// cheap to copy and thread-safe.
class Ranker {
 public:
  // The estimate alone.
  Ranker() = default;

  // With one more layer, which learns from `groups` where this ranker errs. It has more trees the
  // more examples there are, but few if it must be `quick`. The same arguments give the same layer.
  absl::StatusOr<Ranker> Refined(std::span<const ExampleGroup> groups, bool quick = false) const;

  // The last layer, which only makes sense on top of the same layers again.
  absl::StatusOr<std::string> SaveLayer(Booster::Format format) const;
  absl::StatusOr<Ranker> WithLayer(std::string_view saved) const;
  // Names the layers that were loaded.
  const std::string& fingerprint() const { return fingerprint_; }

  // Logarithms of times, up to an offset that is the same within a workload.
  absl::StatusOr<std::vector<double>> Score(std::span<const loop::Cost* const> candidates) const;
  absl::StatusOr<std::vector<double>> Score(const ExampleGroup& group) const;

 private:
  std::vector<Booster> layers_;
  std::string fingerprint_;
};

}  // namespace hone::autotuner
