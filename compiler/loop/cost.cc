#include "compiler/loop/cost.h"

#include "compiler/loop/cost_features.h"
#include "compiler/loop/gpu/gpu_cost.h"
#include "compiler/loop/many_cores.h"
#include "compiler/loop/phase_cost.h"

namespace hone::loop {
namespace {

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

double MoreCyclesOnDistantCores(const std::vector<PhaseCost>& phases) {
  constexpr double kMoreCyclesPerForeignByte = 0.65;
  double cycles = 0;
  for (const PhaseCost& phase : phases) cycles += kMoreCyclesPerForeignByte * phase.foreign_bytes;
  return cycles;
}

}  // namespace

double EstimateSeconds(const Kernel& kernel, const Target& target) {
  if (target.gpu) return EstimateGpuCost(kernel, *target.gpu).seconds;
  return TotalCycles(EstimatePhases(kernel, target)) / kCyclesPerSecond;
}

double EstimateSecondsOnDistantCores(const Kernel& kernel, const Target& target) {
  const std::vector<PhaseCost> phases = EstimatePhases(kernel, target);
  return (TotalCycles(phases) + MoreCyclesOnDistantCores(phases)) / kCyclesPerSecond;
}

Cost EstimateCost(const Kernel& kernel, const Target& target) {
  if (target.gpu) return EstimateGpuCost(kernel, *target.gpu);
  const std::vector<PhaseCost> phases = EstimatePhases(kernel, target);
  const double cycles = TotalCycles(phases);
  return {cycles / kCyclesPerSecond, ExtractFeatures(kernel, phases, cycles, target),
          MoreCyclesOnDistantCores(phases) / kCyclesPerSecond};
}

}  // namespace hone::loop
