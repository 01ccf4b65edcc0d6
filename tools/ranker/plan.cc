#include "tools/ranker/plan.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "autotuner/measure/kernel_measurer.h"
#include "autotuner/search/rule_space.h"
#include "compiler/codegen/resolve_target.h"
#include "compiler/driver/pipeline.h"
#include "compiler/frontend/load_model.h"
#include "compiler/schedule/first_guess.h"
#include "support/random.h"
#include "support/status.h"

namespace hone::ranker {
namespace {

constexpr size_t kSurveysOfAModel = 16;
// Shorter kernels are all noise, and longer ones take time without teaching more.
constexpr double kShortestSeconds = 2e-6;
constexpr double kLongestSeconds = 6e-3;

absl::StatusOr<std::vector<Survey>> ListWorkloads(const std::string& model, const Target& host) {
  HONE_ASSIGN_OR_RETURN(Module module, frontend::LoadModel(model));
  HONE_ASSIGN_OR_RETURN(const driver::Network network, driver::BuildNetwork(std::move(module)));
  std::vector<Survey> surveys;
  for (const Workload& workload : network.graph.workloads) {
    surveys.push_back({.network = std::filesystem::path(model).stem(),
                       .workload = workload,
                       .target = host,
                       .weights_in_l3 = autotuner::WeightsStayInL3(network.graph.constants, host)});
  }
  for (const passes::WorkloadCall& call : network.graph.calls) ++surveys[call.workload].calls;
  return surveys;
}

// Narrower vectors run on this machine's caches, so they are described with them.
absl::StatusOr<Target> DrawTarget(const Target& host, Random& random) {
  if (host.precision() != Precision::kFloat32) return host;
  const double draw = random.Uniform();
  HONE_ASSIGN_OR_RETURN(Target target,
                        codegen::ResolveTarget(draw < 0.1 ? "x86-64-v2" : "x86-64-v3"));
  if (draw >= 0.4 || target.vector_bytes >= host.vector_bytes) target = host;
  target.l1_bytes = host.l1_bytes;
  target.l2_bytes = host.l2_bytes;
  target.l3_bytes = host.l3_bytes;
  while (target.threads > 1 && random.Chance(target.threads == 2 ? 0.25 : 0.6)) target.threads /= 2;
  return target;
}

}  // namespace

absl::StatusOr<std::vector<Survey>> PlanHeldOut(std::span<const std::string> models) {
  HONE_ASSIGN_OR_RETURN(const Target host, codegen::ResolveTarget("host"));
  std::vector<Survey> plan;
  std::set<std::string> planned;
  for (const std::string& model : models) {
    HONE_ASSIGN_OR_RETURN(std::vector<Survey> surveys, ListWorkloads(model, host));
    for (Survey& survey : surveys) {
      if (planned.insert(survey.Identity()).second) plan.push_back(std::move(survey));
    }
  }
  return plan;
}

absl::StatusOr<std::vector<Survey>> PlanTraining(std::span<const std::string> models,
                                                 std::span<const Survey> held_out) {
  HONE_ASSIGN_OR_RETURN(const Target plain, codegen::ResolveTarget("host"));
  std::set<std::string> taken;
  for (const Survey& survey : held_out) taken.insert(WorkloadKey(survey.workload));
  Random random(1);
  std::multimap<double, Survey> by_turn;
  for (const std::string& model : models) {
    const bool rounds = std::filesystem::path(model).stem().string().ends_with("_bf16");
    const absl::StatusOr<Target> capable =
        codegen::WithPrecision(plain, rounds ? Precision::kBFloat16 : Precision::kFloat32);
    if (!capable.ok()) continue;
    const Target& host = *capable;
    HONE_ASSIGN_OR_RETURN(std::vector<Survey> surveys, ListWorkloads(model, host));
    // Exponential waiting times draw without replacement, in favour of what takes long.
    std::multimap<double, Survey> drawn;
    for (Survey& survey : surveys) {
      HONE_ASSIGN_OR_RETURN(survey.target, DrawTarget(host, random));
      HONE_ASSIGN_OR_RETURN(const loop::Cost cost,
                            autotuner::RuleSpace(survey.workload, survey.target)
                                .Estimate(schedule::QuickSchedule(survey.workload, survey.target)));
      if (cost.seconds < kShortestSeconds || cost.seconds > kLongestSeconds) continue;
      const double weight = std::cbrt(static_cast<double>(survey.calls) * cost.seconds);
      drawn.emplace(-std::log(1 - random.Uniform()) / weight, std::move(survey));
    }
    size_t turn = 0;
    for (auto& [wait, survey] : drawn) {
      if (turn == kSurveysOfAModel || !taken.insert(WorkloadKey(survey.workload)).second) continue;
      by_turn.emplace(static_cast<double>(turn++) + random.Uniform(), std::move(survey));
    }
  }
  std::vector<Survey> plan;
  for (auto& [turn, survey] : by_turn) plan.push_back(std::move(survey));
  return plan;
}

}  // namespace hone::ranker
