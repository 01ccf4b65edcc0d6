#include "models/ranker/pretrained.h"

#include "support/status.h"

// From trees.S.
extern "C" const char hone_ranker_begin[], hone_ranker_end[];

namespace hone::models {

const absl::StatusOr<autotuner::Ranker>& PretrainedRanker() {
  static const auto* const ranker = [] {
    absl::StatusOr<autotuner::Ranker> loaded =
        autotuner::Ranker().WithLayer({hone_ranker_begin, hone_ranker_end});
    if (!loaded.ok()) {
      loaded = BugError("the pretrained ranker: ", loaded.status().message(),
                        "; run models/ranker/regenerate");
    }
    return new absl::StatusOr<autotuner::Ranker>(loaded);
  }();
  return *ranker;
}

absl::StatusOr<autotuner::Ranker> PretrainedRanker(const Target& target) {
  if (target.gpu) return autotuner::Ranker();
  return PretrainedRanker();
}

}  // namespace hone::models
