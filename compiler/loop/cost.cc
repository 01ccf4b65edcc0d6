#include "compiler/loop/cost.h"

#include <algorithm>
#include <cmath>

#include "compiler/loop/instruction_cost.h"
#include "compiler/loop/memory_cost.h"
#include "compiler/loop/profile.h"

namespace hone {
namespace {

// A typical server core. Only their proportions decide between schedules.
constexpr double kCyclesPerSecond = 3e9;
// What a byte costs beyond the time that computing hides.
constexpr double kL2CyclesPerByte = 0.007;
constexpr double kL3CyclesPerByteOfWeights = 0.025;
constexpr double kL3CyclesPerByteOfData = 0.1;  // It is written too, often by another core.
constexpr double kMemoryCyclesPerByte = 0.26;
constexpr double kTaskCycles = 60;
constexpr double kBarrierCycles = 2500;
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

struct PhaseCost {
  double cycles = 0;
  double tasks = 0;
  double share = 1;
  InstructionCost instructions;
  MemoryCost memory;
};

PhaseCost EstimatePhase(const Kernel& kernel, const Phase& phase, const Target& target) {
  const Profile profile = ProfileNest(*phase.body);
  PhaseCost cost{.tasks = static_cast<double>(EvaluateIndex(phase.tasks, {}, kTypicalSymbol)),
                 .share = BusiestShare(profile, target.threads),
                 .instructions = CountInstructions(kernel, profile, target),
                 .memory = CountTraffic(kernel, profile, target)};
  const double working = (cost.instructions.cycles + kTaskCycles * cost.tasks) * cost.share +
                         kL2CyclesPerByte * cost.memory.into_l1.total() +
                         kL3CyclesPerByteOfWeights * cost.memory.into_l2.weights +
                         kL3CyclesPerByteOfData * cost.memory.into_l2.data;
  // Weights come from memory, since the rest of the network has pushed them out.
  const double waiting = kMemoryCyclesPerByte * cost.memory.first_panel_bytes;
  const double fetching =
      std::max(kMemoryCyclesPerByte * cost.memory.touched.weights - waiting, 0.0);
  const double exposed = cost.instructions.prefetches > 0 ? 0.15 : 0.6;
  cost.cycles = waiting + std::max(working, fetching) + exposed * std::min(working, fetching) +
                kCyclesPerInstructionOfCode * cost.instructions.code_size +
                (cost.tasks > 1 ? kBarrierCycles : 0);
  return cost;
}

}  // namespace

Cost EstimateCost(const Kernel& kernel, const Target& target) {
  std::vector<PhaseCost> phases;
  double cycles = 1;
  for (const Phase& phase : kernel.phases) {
    cycles += phases.emplace_back(EstimatePhase(kernel, phase, target)).cycles;
  }
  Cost cost{.seconds = cycles / kCyclesPerSecond};
  const auto add = [&](double value) { cost.features.push_back(static_cast<float>(value)); };

  // Totals are per estimated cycle, which makes them comparable between workloads.
  const auto add_rate = [&](auto amount) {
    double sum = 0;
    for (const PhaseCost& phase : phases) sum += amount(phase);
    add(sum / cycles);
  };
  for (const auto counter :
       {&InstructionCost::cycles, &InstructionCost::arithmetic, &InstructionCost::loads,
        &InstructionCost::stores, &InstructionCost::shuffles, &InstructionCost::masked,
        &InstructionCost::stalled, &InstructionCost::loop_runs, &InstructionCost::loop_iterations,
        &InstructionCost::prefetches}) {
    add_rate([&](const PhaseCost& p) { return p.instructions.*counter * p.share; });
  }
  for (const auto level : {&MemoryCost::into_l1, &MemoryCost::into_l2, &MemoryCost::touched}) {
    add_rate([&](const PhaseCost& p) { return (p.memory.*level).weights; });
    add_rate([&](const PhaseCost& p) { return (p.memory.*level).data; });
  }
  add_rate([](const PhaseCost& p) { return p.instructions.code_size; });
  add_rate([](const PhaseCost& p) { return p.tasks; });
  add_rate([](const PhaseCost& p) { return p.memory.first_panel_bytes; });
  add(std::log2(cycles));
  add(static_cast<double>(phases.size()));
  add(static_cast<double>(kernel.scratch_bytes) / static_cast<double>(target.l2_bytes));

  const PhaseCost longest =
      phases.empty() ? PhaseCost() : std::ranges::max(phases, {}, &PhaseCost::cycles);
  const InstructionCost::Hottest& hottest = longest.instructions.hottest;
  add(longest.tasks / target.threads);
  add(longest.share * target.threads);
  add(longest.instructions.code_size);
  add(hottest.cycles * longest.share / cycles);
  add(hottest.accumulators / target.vector_registers);
  add(hottest.copies / std::max(hottest.accumulators, 1.0));
  add(hottest.lanes * 4 / target.vector_bytes);
  add(hottest.loads / std::max(hottest.copies, 1.0));
  add(hottest.trips);
  return cost;
}

}  // namespace hone
