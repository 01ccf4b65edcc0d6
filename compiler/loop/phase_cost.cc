#include "compiler/loop/phase_cost.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "compiler/loop/access_pattern.h"
#include "compiler/loop/many_cores.h"

namespace hone::loop {
namespace {

// What a byte costs beyond the time that computing hides.
constexpr double kL2CyclesPerByte = 0.007;
constexpr double kL3CyclesPerByteOfWeights = 0.025;
constexpr double kL3CyclesPerByteOfData = 0.1;  // It is written too, often by another core.
constexpr double kMemoryCyclesPerByte = 0.26;
constexpr double kCyclesPerConflictInL1 = 0.3;
constexpr double kCyclesPerConflictInL2 = 3;
// Between what it costs when the cores share L3, and when they do not.
constexpr double kCyclesPerForeignByte = 0.35;
constexpr double kTaskCycles = 60;
constexpr double kCyclesPerInstructionOfCode = 1.5;  // For fetching it, once in each run.

double Points(const Profile& profile) {
  double points = profile.children.empty() ? profile.runs : 0;
  for (const Profile& child : profile.children) points += Points(child);
  return points;
}

// The share of a phase's work that falls to the busiest thread. The last blocks are often short, so
// this takes all tasks to be like the first until the work is used up.
double BusiestShare(const Profile& phase, int threads) {
  const Profile* task = &phase;
  size_t depth = 0;
  for (; task->loop() != nullptr && task->loop()->kind == LoopKind::kParallel; ++depth) {
    task = &task->children[0];
  }
  if (task->runs <= 1 || threads == 1) return 1;
  const double all = Points(phase);
  const double first = Points(ProfileNest(*task->statement, depth));
  const double largest = std::clamp(all > 0 ? first / all : 1, 1 / task->runs, 1.0);
  const double whole_rounds = std::floor(1 / largest / threads + 1e-9);
  const double left = std::max(1 - whole_rounds * threads * largest, 0.0);
  // Cores drift apart, and smaller tasks let the faster one make up for it.
  return whole_rounds * largest + std::min(left, largest) + 0.15 * largest;
}

// What a phase passes on through a buffer that grows in two directions, as an image does. At larger
// sizes than the typical ones it goes through memory.
double BytesThatMayOutgrowCaches(const Kernel& kernel, const Phase& phase) {
  std::set<int> written;
  Visit(*phase.body, [&](const Statement& statement) {
    if (const auto* store = statement.As<Store>()) written.insert(store->buffer);
  });
  double bytes = 0;
  for (const int id : written) {
    const Buffer& buffer = kernel.buffers[id];
    if (buffer.scope != BufferScope::kShared) continue;
    std::set<int> symbols;
    Visit(buffer.elements, [&](const Expr& e) {
      if (e.Is(ExprKind::kSymbol) && TypicalValueOf(e) > 1) symbols.insert(e.id());
    });
    if (symbols.size() > 1)
      bytes += static_cast<double>(EvaluateExtent(buffer.elements) * ByteWidth(buffer.type));
  }
  return bytes;
}

}  // namespace

PhaseCost EstimatePhase(const Kernel& kernel, const Phase& phase, const Target& target) {
  auto owner = std::make_unique<const Profile>(ProfileNest(*phase.body));
  const Profile& profile = *owner;
  PhaseCost cost{.profile = std::move(owner),
                 .tasks = static_cast<double>(EvaluateIndex(phase.tasks, {})),
                 .share = BusiestShare(profile, target.threads),
                 .instructions = CountInstructions(kernel, profile, target),
                 .memory = CountTraffic(kernel, profile, target)};
  cost.foreign_bytes = target.threads > 1 ? ForeignBytes(kernel, cost.instructions, target) : 0;
  double conflicts = 0;
  for (const TileCost& tile : cost.instructions.tiles) {
    conflicts += kCyclesPerConflictInL1 * ConflictMisses(kernel, tile, target.l1_bytes) +
                 kCyclesPerConflictInL2 * ConflictMisses(kernel, tile, target.l2_bytes);
  }
  const double working =
      (cost.instructions.cycles + conflicts + kTaskCycles * cost.tasks) * cost.share +
      kL2CyclesPerByte * cost.memory.into_l1.total() +
      kL3CyclesPerByteOfWeights * cost.memory.into_l2.weights +
      kL3CyclesPerByteOfData * cost.memory.into_l2.data +
      kCyclesPerForeignByte * cost.foreign_bytes +
      kMemoryCyclesPerByte * BytesThatMayOutgrowCaches(kernel, phase);
  // Weights come from memory, since the rest of the network has pushed them out.
  // Those that several threads read come only once, so they do not crowd the channels.
  const double waiting = kMemoryCyclesPerByte * cost.memory.first_panel_bytes;
  const double own_weights =
      std::max(cost.memory.touched.weights,
               cost.memory.all_weights / target.threads * MemoryCrowding(target));
  const double fetching = std::max(kMemoryCyclesPerByte * own_weights - waiting, 0.0);
  const double exposed = cost.instructions.prefetches > 0 ? 0.15 : 0.6;
  cost.cycles = waiting + std::max(working, fetching) + exposed * std::min(working, fetching) +
                kCyclesPerInstructionOfCode * cost.instructions.code_size +
                (cost.tasks > 1 ? BarrierCycles(target) : 0);
  return cost;
}

ReplayedPhase PrepareReplay(const Kernel& kernel, const Phase& phase, std::vector<double> tasks,
                            const Target& target) {
  if (tasks.size() <= 1 || target.threads == 1) return {std::move(tasks)};
  const PhaseCost cost = EstimatePhase(kernel, phase, target);
  // The single thread found its data in its own caches, where each of many must fetch a part.
  const double tasks_of_one = std::max(cost.tasks / target.threads, 1.0);
  for (double& task : tasks)
    task += kL3CyclesPerByteOfData * cost.foreign_bytes / tasks_of_one / kCyclesPerSecond;
  return {.tasks = std::move(tasks),
          .opening = BarrierCycles(target) / kCyclesPerSecond,
          .least = kMemoryCyclesPerByte * cost.memory.all_weights / target.threads *
                   MemoryCrowding(target) / kCyclesPerSecond};
}

}  // namespace hone::loop
