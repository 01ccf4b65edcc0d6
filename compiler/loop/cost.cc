#include "compiler/loop/cost.h"

#include "compiler/loop/cost_features.h"
#include "compiler/loop/gpu/gpu_cost.h"
#include "compiler/loop/phase_cost.h"

namespace hone::loop {
namespace {

// A typical server core. Only the proportions of costs decide between schedules.
constexpr double kCyclesPerSecond = 3e9;

std::vector<PhaseCost> EstimatePhases(const Kernel& kernel, const Target& target) {
  std::vector<PhaseCost> phases;
  for (const Phase& phase : kernel.phases) phases.push_back(EstimatePhase(kernel, phase, target));
  return phases;
}

double TotalCycles(const std::vector<PhaseCost>& phases) {
  double cycles = 1;
  for (const PhaseCost& phase : phases) cycles += phase.cycles;
  return cycles;
}

}  // namespace

double EstimateSeconds(const Kernel& kernel, const Target& target) {
  if (target.gpu) return EstimateGpuCost(kernel, *target.gpu).seconds;
  return TotalCycles(EstimatePhases(kernel, target)) / kCyclesPerSecond;
}

Cost EstimateCost(const Kernel& kernel, const Target& target) {
  if (target.gpu) return EstimateGpuCost(kernel, *target.gpu);
  const std::vector<PhaseCost> phases = EstimatePhases(kernel, target);
  const double cycles = TotalCycles(phases);
  return {cycles / kCyclesPerSecond, ExtractFeatures(kernel, phases, cycles, target)};
}

}  // namespace hone::loop
