#include "compiler/driver/task_waits.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

#include "compiler/loop/footprint.h"
#include "runtime/phase.h"

namespace hone::driver {
namespace {

using Footprints = std::vector<loop::Footprint>;

// A phase of one step. It has no footprints unless the runtime can let it overlap.
struct PlacedPhase {
  const codegen::ModelStep* step = nullptr;
  const Footprints* footprints = nullptr;
  int64_t tasks = 0;
};

// Widens each later task's range to the earlier tasks that touch the same bytes. The earlier
// argument starts `shift` bytes further on.
void AddConflicts(const loop::Footprint& earlier, const loop::Footprint& later, int64_t shift,
                  std::vector<runtime::TaskRange>& waits) {
  for (size_t task = 0; task < waits.size(); ++task) {
    const loop::ByteRange own = later.tasks[task];
    const auto meets = [&](const loop::ByteRange& other) {
      return std::max(own.begin, other.begin + shift) < std::min(own.end, other.end + shift);
    };
    const auto first = std::ranges::find_if(earlier.tasks, meets);
    if (first == earlier.tasks.end()) continue;
    const auto last = std::find_if(earlier.tasks.rbegin(), earlier.tasks.rend(), meets);
    runtime::TaskRange& range = waits[task];
    range.begin = std::min(range.begin, static_cast<uint16_t>(first - earlier.tasks.begin()));
    range.end = std::max(range.end, static_cast<uint16_t>(earlier.tasks.rend() - last));
  }
}

std::vector<runtime::TaskRange> FindWaits(const PlacedPhase& earlier, const PlacedPhase& later) {
  if (earlier.footprints == nullptr || later.footprints == nullptr) return {};
  const auto all = static_cast<uint16_t>(earlier.tasks);
  std::vector<runtime::TaskRange> waits(later.tasks, {.begin = all, .end = 0});
  for (const loop::Footprint& before : *earlier.footprints) {
    const codegen::ModelArgument& from = earlier.step->arguments[before.argument];
    for (const loop::Footprint& after : *later.footprints) {
      const codegen::ModelArgument& to = later.step->arguments[after.argument];
      if ((before.writes || after.writes) && from.region == to.region && from.index == to.index)
        AddConflicts(before, after, from.offset - to.offset, waits);
    }
  }
  // Where most tasks wait for all anyway, one count is cheaper to watch than a flag for each.
  const auto waits_for_all = [&](runtime::TaskRange range) {
    return range.end - range.begin == all;
  };
  if (2 * std::ranges::count_if(waits, waits_for_all) > later.tasks) return {};
  return waits;
}

}  // namespace

void PlanWaits(std::span<const CompiledKernel> kernels, std::span<codegen::ModelStep> steps) {
  std::map<const loop::Phase*, Footprints> known;
  PlacedPhase earlier;
  for (codegen::ModelStep& step : steps) {
    const loop::Kernel& kernel = kernels[step.module].kernel;
    for (const loop::Phase& phase : kernel.phases) {
      PlacedPhase later = {.step = &step, .tasks = EvaluateExtent(phase.tasks)};
      if (later.tasks > 1 && later.tasks <= runtime::kMostAwaitedTasks) {
        const auto [entry, is_new] = known.try_emplace(&phase);
        if (is_new) entry->second = loop::FindFootprints(kernel, phase);
        later.footprints = &entry->second;
      }
      step.waits.push_back(FindWaits(earlier, later));
      earlier = later;
    }
  }
}

}  // namespace hone::driver
