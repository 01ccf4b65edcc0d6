#include "autotuner/cost_model/booster.h"

#include <xgboost/c_api.h>

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "support/status.h"

namespace hone {
namespace {

// Few, shallow trees: there are at most some thousands of noisy samples, and training time comes
// out of the tuning budget.
constexpr int kTrees = 48;
constexpr std::array<std::pair<const char*, const char*>, 8> kParameters = {{
    {"nthread", "1"},
    {"tree_method", "hist"},
    {"max_bin", "64"},
    {"max_depth", "5"},
    {"eta", "0.2"},
    {"min_child_weight", "1"},
    {"base_score", "0"},
    {"boost_from_average", "0"},
}};

absl::Status Checked(int code) {
  return code == 0 ? absl::OkStatus() : BugError("XGBoost: ", XGBGetLastError());
}

// NumPy's array interface, through which XGBoost borrows memory.
std::string ArrayInterface(std::span<const float> values, size_t columns) {
  return absl::StrCat(R"({"data": [)", reinterpret_cast<uintptr_t>(values.data()),
                      R"(, true], "shape": [)", values.size() / columns, ", ", columns,
                      R"(], "typestr": "<f4", "version": 3})");
}

absl::StatusOr<std::shared_ptr<void>> MakeMatrix(const FeatureMatrix& features) {
  HONE_RETURN_IF_ERROR(Checked(XGBSetGlobalConfig(R"({"verbosity": 0, "nthread": 1})")));
  DMatrixHandle matrix = nullptr;
  HONE_RETURN_IF_ERROR(
      Checked(XGDMatrixCreateFromDense(ArrayInterface(features.values, features.columns).c_str(),
                                       R"({"missing": NaN, "nthread": 1})", &matrix)));
  return std::shared_ptr<void>(matrix, XGDMatrixFree);
}

// Valid until the booster's next call.
absl::StatusOr<std::span<const float>> Margins(BoosterHandle booster, DMatrixHandle matrix) {
  const bst_ulong* shape = nullptr;
  bst_ulong rank = 0;
  const float* margins = nullptr;
  HONE_RETURN_IF_ERROR(Checked(XGBoosterPredictFromDMatrix(
      booster, matrix,
      R"({"type": 1, "training": false, "iteration_begin": 0, "iteration_end": 0,
          "strict_shape": true})",
      &shape, &rank, &margins)));
  return std::span(margins, shape[0]);
}

}  // namespace

absl::StatusOr<Booster> Booster::Train(const FeatureMatrix& features, Objective objective) {
  HONE_ASSIGN_OR_RETURN(const std::shared_ptr<void> owner, MakeMatrix(features));
  DMatrixHandle matrix = owner.get();
  BoosterHandle handle = nullptr;
  HONE_RETURN_IF_ERROR(Checked(XGBoosterCreate(&matrix, 1, &handle)));
  Booster booster;
  booster.handle_.reset(handle, XGBoosterFree);
  for (const auto& [name, value] : kParameters) {
    HONE_RETURN_IF_ERROR(Checked(XGBoosterSetParam(handle, name, value)));
  }
  std::vector<float> gradients(features.rows());
  std::vector<float> hessians(features.rows());
  for (int tree = 0; tree < kTrees; ++tree) {
    HONE_ASSIGN_OR_RETURN(const std::span<const float> predictions, Margins(handle, matrix));
    objective(predictions, gradients, hessians);
    HONE_RETURN_IF_ERROR(
        Checked(XGBoosterTrainOneIter(handle, matrix, tree, ArrayInterface(gradients, 1).c_str(),
                                      ArrayInterface(hessians, 1).c_str())));
  }
  return booster;
}

absl::StatusOr<std::vector<float>> Booster::Predict(const FeatureMatrix& features) const {
  HONE_ASSIGN_OR_RETURN(const std::shared_ptr<void> matrix, MakeMatrix(features));
  HONE_ASSIGN_OR_RETURN(const std::span<const float> margins, Margins(handle_.get(), matrix.get()));
  return std::vector(margins.begin(), margins.end());
}

}  // namespace hone
