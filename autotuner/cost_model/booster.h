// XGBoost's regression trees, fitted to gradients that the caller supplies.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace hone::autotuner {

struct FeatureMatrix {
  size_t columns = 0;
  std::vector<float> values;  // Row-major. NaN is a missing value, and none is infinite.

  size_t rows() const { return columns == 0 ? 0 : values.size() / columns; }
};

struct BoosterShape {
  int trees = 0;
  int leaves = 0;  // In a tree, at most.
  double learning_rate = 0;
  double least_leaf_weight = 0;  // As a sum of second derivatives.
  double leaf_shrinkage = 0;     // As much weight again, of samples that ask for no change.
  double column_share = 1;       // That each tree may use.
};

// Uses one thread, so that OpenMP starts none that could spin while a kernel is timed. Copies share
// the trees, which never change.
class Booster {
 public:
  // Fills in the loss's first and second derivatives at each row's current prediction.
  using Objective = absl::FunctionRef<void(std::span<const float> predictions,
                                           std::span<float> gradients, std::span<float> hessians)>;

  // `version` names the meaning of the columns.
  static absl::StatusOr<Booster> Train(const FeatureMatrix& features, int version,
                                       const BoosterShape& shape, Objective objective);

  // XGBoost's own formats, which its other tools read.
  enum class Format : uint8_t { kBinary, kText };
  absl::StatusOr<std::string> Save(Format format) const;
  // Refuses trees that were trained with another `version`.
  static absl::StatusOr<Booster> Load(std::string_view bytes, int version);

  // Thread-safe.
  absl::StatusOr<std::vector<float>> Predict(const FeatureMatrix& features) const;

 private:
  static absl::StatusOr<Booster> Create(std::span<void* const> matrices);

  std::shared_ptr<void> handle_;
};

}  // namespace hone::autotuner
