// XGBoost's regression trees, fitted to gradients that the caller supplies.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace hone {

struct FeatureMatrix {
  size_t columns = 0;
  std::vector<float> values;  // Row-major. NaN is a missing value, and none is infinite.

  size_t rows() const { return columns == 0 ? 0 : values.size() / columns; }
};

// Uses one thread, so that OpenMP starts none that could spin while a kernel is timed.
class Booster {
 public:
  // Fills in the loss's first and second derivatives at each row's current prediction.
  using Objective = absl::FunctionRef<void(std::span<const float> predictions,
                                           std::span<float> gradients, std::span<float> hessians)>;

  static absl::StatusOr<Booster> Train(const FeatureMatrix& features, Objective objective);

  absl::StatusOr<std::vector<float>> Predict(const FeatureMatrix& features) const;

 private:
  std::shared_ptr<void> handle_;
};

}  // namespace hone
