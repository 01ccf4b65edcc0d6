#include "autotuner/cost_model/booster.h"

#include <xgboost/c_api.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "nlohmann/json.hpp"
#include "support/status.h"

namespace hone::autotuner {
namespace {

constexpr const char* kVersionAttribute = "hone_feature_version";
// The margins of all trees.
constexpr const char* kPrediction = R"({"type": 1, "training": false, "iteration_begin": 0,
    "iteration_end": 0, "strict_shape": true, "missing": NaN})";

absl::Status Checked(int code) {
  return code == 0 ? absl::OkStatus() : BugError("XGBoost: ", XGBGetLastError());
}

// NumPy's array interface, through which XGBoost borrows memory.
std::string ArrayInterface(std::span<const float> values, size_t columns) {
  return nlohmann::json{{"data", {reinterpret_cast<uintptr_t>(values.data()), true}},
                        {"shape", {values.size() / columns, columns}},
                        {"typestr", "<f4"},
                        {"version", 3}}
      .dump();
}

// Each thread has its own configuration.
absl::Status Configure() {
  static thread_local const int kCode = XGBSetGlobalConfig(R"({"verbosity": 0, "nthread": 1})");
  return Checked(kCode);
}

absl::StatusOr<std::shared_ptr<void>> MakeMatrix(const FeatureMatrix& features) {
  HONE_RETURN_IF_ERROR(Configure());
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
  HONE_RETURN_IF_ERROR(
      Checked(XGBoosterPredictFromDMatrix(booster, matrix, kPrediction, &shape, &rank, &margins)));
  return std::span(margins, shape[0]);
}

absl::Status SetShape(BoosterHandle booster, const BoosterShape& shape) {
  const std::vector<std::pair<const char*, std::string>> parameters = {
      {"tree_method", "hist"},
      {"max_bin", "128"},
      {"base_score", "0"},
      {"boost_from_average", "0"},
      {"seed_per_iteration", "1"},
      {"grow_policy", "lossguide"},
      {"max_depth", "10"},
      {"max_leaves", absl::StrCat(shape.leaves)},
      {"eta", absl::StrCat(shape.learning_rate)},
      {"min_child_weight", absl::StrCat(shape.least_leaf_weight)},
      {"lambda", absl::StrCat(shape.leaf_shrinkage)},
      {"colsample_bytree", absl::StrCat(shape.column_share)},
  };
  for (const auto& [name, value] : parameters) {
    HONE_RETURN_IF_ERROR(Checked(XGBoosterSetParam(booster, name, value.c_str())));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Booster> Booster::Create(std::span<void* const> matrices) {
  HONE_RETURN_IF_ERROR(Configure());
  BoosterHandle handle = nullptr;
  HONE_RETURN_IF_ERROR(Checked(XGBoosterCreate(matrices.data(), matrices.size(), &handle)));
  Booster booster;
  booster.handle_.reset(handle, XGBoosterFree);
  HONE_RETURN_IF_ERROR(Checked(XGBoosterSetParam(handle, "nthread", "1")));
  return booster;
}

absl::StatusOr<Booster> Booster::Train(const FeatureMatrix& features, int version,
                                       const BoosterShape& shape, Objective objective) {
  HONE_ASSIGN_OR_RETURN(const std::shared_ptr<void> owner, MakeMatrix(features));
  DMatrixHandle matrix = owner.get();
  HONE_ASSIGN_OR_RETURN(Booster booster, Create({&matrix, 1}));
  BoosterHandle handle = booster.handle_.get();
  HONE_RETURN_IF_ERROR(SetShape(handle, shape));
  HONE_RETURN_IF_ERROR(
      Checked(XGBoosterSetAttr(handle, kVersionAttribute, absl::StrCat(version).c_str())));
  std::vector<float> gradients(features.rows());
  std::vector<float> hessians(features.rows());
  for (int tree = 0; tree < shape.trees; ++tree) {
    HONE_ASSIGN_OR_RETURN(const std::span<const float> predictions, Margins(handle, matrix));
    objective(predictions, gradients, hessians);
    HONE_RETURN_IF_ERROR(
        Checked(XGBoosterTrainOneIter(handle, matrix, tree, ArrayInterface(gradients, 1).c_str(),
                                      ArrayInterface(hessians, 1).c_str())));
  }
  return booster;
}

absl::StatusOr<std::string> Booster::Save(Format format) const {
  bst_ulong size = 0;
  const char* bytes = nullptr;
  HONE_RETURN_IF_ERROR(Checked(XGBoosterSaveModelToBuffer(
      handle_.get(), format == Format::kText ? R"({"format": "json"})" : R"({"format": "ubj"})",
      &size, &bytes)));
  return std::string(bytes, size);
}

absl::StatusOr<Booster> Booster::Load(std::string_view bytes, int version) {
  HONE_ASSIGN_OR_RETURN(Booster booster, Create({}));
  BoosterHandle handle = booster.handle_.get();
  const char* trained_with = nullptr;
  int found = 0;
  if (!bytes.starts_with('{') ||
      XGBoosterLoadModelFromBuffer(handle, bytes.data(), bytes.size()) != 0 ||
      XGBoosterGetAttr(handle, kVersionAttribute, &trained_with, &found) != 0 || found == 0) {
    return InvalidError("the trees are damaged, or are not hone's");
  }
  if (trained_with != absl::StrCat(version)) {
    return InvalidError("the trees need features of version ", trained_with, ", not ", version);
  }
  // Loading leaves the booster to configure itself on its next call, which must not be a race.
  bst_ulong columns = 0;
  HONE_RETURN_IF_ERROR(Checked(XGBoosterSetParam(handle, "nthread", "1")));
  HONE_RETURN_IF_ERROR(Checked(XGBoosterGetNumFeature(handle, &columns)));
  return booster;
}

absl::StatusOr<std::vector<float>> Booster::Predict(const FeatureMatrix& features) const {
  HONE_RETURN_IF_ERROR(Configure());
  const bst_ulong* shape = nullptr;
  bst_ulong rank = 0;
  const float* margins = nullptr;  // In memory of this thread's own.
  HONE_RETURN_IF_ERROR(Checked(XGBoosterPredictFromDense(
      handle_.get(), ArrayInterface(features.values, features.columns).c_str(), kPrediction,
      nullptr, &shape, &rank, &margins)));
  return std::vector(margins, margins + shape[0]);
}

}  // namespace hone::autotuner
