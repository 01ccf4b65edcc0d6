// Times the schedules of a survey on this machine.
#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "autotuner/cost_model/ranker.h"
#include "autotuner/measure/measurer.h"
#include "autotuner/search/search.h"
#include "rpc/worker/device.h"
#include "tools/ranker/survey.h"

namespace hone::ranker {

struct SurveySize {
  int random = 0;  // A small space may have fewer.
  int guided = 0;
  int final_pairs = 0;  // For the schedules that come close to the fastest.
};

// Fills in a plan's entry. The search starts from `guide`.
absl::Status RunSurvey(Survey& survey, const SurveySize& size, rpc::Device& device,
                       const autotuner::Ranker& guide);

// On all cores.
absl::StatusOr<std::vector<autotuner::Program>> BuildAll(
    const autotuner::Measurer& measurer, std::span<const autotuner::Candidate> candidates);

}  // namespace hone::ranker
