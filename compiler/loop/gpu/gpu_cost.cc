// A launch takes as long as its busiest unit, its slowest warp or its memory traffic allow. The
// rates are those that NVIDIA publishes for Ampere. They have not been fitted to measurements.
#include "compiler/loop/gpu/gpu_cost.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "compiler/loop/gpu/limits.h"
#include "compiler/loop/gpu/warp_profile.h"

namespace hone::loop {
namespace {

constexpr double kGpuCyclesPerSecond = 1.4e9;
constexpr double kLaunchCycles = 2500;  // Within a graph.
constexpr double kBlockBarrierCycles = 40;
constexpr double kThreadsOfAUnit = 2048;
constexpr double kBlocksOfAUnit = 32;
constexpr double kSharedBytesOfAUnit = 100 << 10;
constexpr double kAddressRegisters = 40;
// The estimate of registers is rough, so this many already risk a spill.
constexpr double kSafeShareOfRegisters = 0.75;

struct LaunchCost {
  double cycles = 0;
  std::vector<double> features;
};

LaunchCost EstimateLaunch(const Kernel& kernel, const Phase& phase, const Gpu& gpu) {
  const WarpProfile warp = ProfileWarp(kernel, phase);
  const auto threads = static_cast<double>(phase.threads);
  const auto blocks = static_cast<double>(std::max<int64_t>(EvaluateExtent(phase.tasks), 1));
  const auto shared = static_cast<double>(phase.shared_bytes);
  const double warps = std::ceil(threads / 32);
  const double registers =
      static_cast<double>(LiveRegisters(kernel, phase)) + warp.loaded_words + kAddressRegisters;
  const double resident =
      std::max(1.0, std::floor(std::min({kThreadsOfAUnit / threads, kBlocksOfAUnit,
                                         kSharedBytesOfAUnit / (shared + 1),
                                         kRegistersOfAUnit / (registers * threads)})));
  const double blocks_of_a_unit = std::ceil(blocks / gpu.units);
  const double warps_of_a_unit = blocks_of_a_unit * warps;

  const double issue =
      warps_of_a_unit *
      std::max({warp.Instructions() / 4, warp.indexing / 2,
                warp.arithmetic / (gpu.architecture == 80 ? 2 : 4), 2 * warp.matrix_products});
  const double first_level = warps_of_a_unit * (warp.shared_passes + warp.sectors / 4);
  const double second_level = blocks * warps * warp.sectors / gpu.units;
  const double latency = std::ceil(blocks_of_a_unit / resident) *
                         (2 * warp.Instructions() + 16 * warp.matrix_products + warp.stalls +
                          kBlockBarrierCycles * warp.barriers);
  // They overlap, but never perfectly.
  double cycles = std::hypot(std::hypot(issue, first_level), second_level, latency);
  const double room = std::min<double>(kRegistersOfAThread, kRegistersOfAUnit / threads);
  if (registers > kSafeShareOfRegisters * room) cycles *= 2;
  cycles += kLaunchCycles;

  const double instructions = warp.Instructions() + 1;
  return {cycles,
          {issue / cycles,
           first_level / cycles,
           second_level / cycles,
           latency / cycles,
           threads,
           blocks / gpu.units,
           blocks / gpu.units / blocks_of_a_unit,
           resident * threads / kThreadsOfAUnit,
           registers,
           shared / static_cast<double>(gpu.shared_bytes),
           warp.arithmetic / instructions,
           warp.indexing / instructions,
           warp.matrix_products / instructions,
           warp.global_accesses / instructions,
           warp.shared_accesses / instructions,
           warp.barriers / instructions,
           warp.stalls / instructions,
           warp.global_bytes / (32 * warp.sectors),          // Coalescing.
           warp.global_bytes / (32 * warp.global_accesses),  // Vector width.
           warp.shared_passes / warp.shared_accesses,        // Bank conflicts.
           std::log2(instructions),
           warp.barriers * blocks * threads / cycles}};
}

}  // namespace

Cost EstimateGpuCost(const Kernel& kernel, const Gpu& gpu) {
  constexpr size_t kDescribedLaunches = 2;
  constexpr size_t kFeaturesOfALaunch = 23;
  std::vector<LaunchCost> launches;
  double cycles = 1;
  for (const Phase& phase : kernel.phases) {
    cycles += launches.emplace_back(EstimateLaunch(kernel, phase, gpu)).cycles;
  }
  std::ranges::stable_sort(launches, std::greater(), &LaunchCost::cycles);
  Cost cost{cycles / kGpuCyclesPerSecond, {static_cast<float>(launches.size())}};
  for (const LaunchCost& launch : launches) {
    cost.features.push_back(static_cast<float>(launch.cycles / cycles));
    cost.features.insert(cost.features.end(), launch.features.begin(), launch.features.end());
  }
  cost.features.resize(1 + kDescribedLaunches * kFeaturesOfALaunch,
                       std::numeric_limits<float>::quiet_NaN());
  return cost;
}

}  // namespace hone::loop
