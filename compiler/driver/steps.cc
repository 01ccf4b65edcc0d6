#include "compiler/driver/steps.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "compiler/driver/memory_plan.h"
#include "compiler/driver/workload_size.h"
#include "runtime/checks.h"
#include "support/status.h"

namespace hone::driver {
namespace {

using Region = codegen::ModelArgument::Region;

// Small enough that no sum of a network's buffers can overflow.
constexpr int64_t kMaxBufferBytes = int64_t{1} << 40U;

absl::Status CheckBufferSize(const codegen::ModelStep& step, int64_t bytes) {
  if (bytes <= kMaxBufferBytes) return absl::OkStatus();
  return UnsupportedError(step.description.substr(0, step.description.find('\n')),
                          " needs a tensor of ", bytes, " bytes, and the limit is 1 TiB");
}

std::string Describe(const passes::WorkloadCall& call) {
  std::string text = call.description;
  for (std::string node : call.nodes) {
    std::ranges::replace_if(node, absl::ascii_iscntrl, ' ');
    absl::StrAppend(&text, "\n", node);
  }
  return text;
}

int64_t Saturate(double count) { return static_cast<int64_t>(std::min(count, 0x1p62)); }

// The VM adds any other.
int64_t FixedOffset(const passes::Location& location) {
  return location.byte_offset.AsInt().value_or(0);
}

// Until the arena is planned, an argument in it has its buffer's number as its index.
class ArenaBuffers {
 public:
  explicit ArenaBuffers(const passes::KernelGraph& graph)
      : report_bytes_(AlignedSize(std::ssize(graph.checks) * kReportBytes)),
        unused_bytes_(graph.intermediate_bytes),
        lifetimes_(unused_bytes_.size()) {}

  // Reports come first in the arena, where the runtime looks for them.
  static codegen::ModelArgument UseReport(int check) {
    return {.region = Region::kArena, .index = kReports, .offset = check * kReportBytes};
  }

  // Steps come in order.
  codegen::ModelArgument UseIntermediate(const passes::Location& location, int step) {
    if (!unused_bytes_[location.index].IsFixed())
      return {.region = Region::kOpenArena, .offset = FixedOffset(location)};
    Lifetime& lifetime = lifetimes_[location.index];
    if (const int64_t bytes = std::exchange(unused_bytes_[location.index], 0).value(); bytes > 0) {
      lifetime = {.bytes = bytes, .first = step};
    }
    lifetime.last = step;
    return {.region = Region::kArena, .index = location.index, .offset = FixedOffset(location)};
  }

  codegen::ModelArgument AddShared(int64_t bytes, int step) {
    lifetimes_.push_back({.bytes = bytes, .first = step, .last = step});
    return {.region = Region::kArena, .index = std::ssize(lifetimes_) - 1};
  }

  absl::Status AssignOffsets(StepPlan& plan, bool saves_memory) const {
    for (const Lifetime& lifetime : lifetimes_) {
      HONE_RETURN_IF_ERROR(CheckBufferSize(plan.steps[lifetime.first], lifetime.bytes));
    }
    const MemoryPlan memory = saves_memory ? PlanMemoryTightly(lifetimes_) : PlanMemory(lifetimes_);
    for (codegen::ModelStep& step : plan.steps) {
      for (codegen::ModelArgument& argument : step.arguments) {
        if (argument.region != Region::kArena) continue;
        const int64_t buffer = std::exchange(argument.index, 0);
        if (buffer != kReports) argument.offset += report_bytes_ + memory.offsets[buffer];
      }
    }
    plan.arena_bytes = report_bytes_ + memory.arena_bytes;
    return absl::OkStatus();
  }

 private:
  static constexpr int64_t kReports = -1;
  static constexpr int64_t kReportBytes = sizeof(runtime::CheckReport);

  int64_t report_bytes_;
  Sizes unused_bytes_;               // An intermediate's size, until its first use.
  std::vector<Lifetime> lifetimes_;  // The intermediates, then the kernels' shared buffers.
};

codegen::ModelArgument Place(const KernelArgument& argument, const passes::WorkloadCall& call,
                             int step, ArenaBuffers& arena, Weights& weights) {
  if (argument.scope == loop::BufferScope::kShared)
    return argument.is_open ? codegen::ModelArgument{.region = Region::kOpenArena}
                            : arena.AddShared(argument.bytes, step);
  if (argument.scope == loop::BufferScope::kPrepared) {
    return {.region = Region::kWeights, .offset = weights.PlacePrepared(call, argument)};
  }
  const passes::Location& location =
      (argument.scope == loop::BufferScope::kInput ? call.inputs : call.outputs)[argument.source];
  if (location.kind == passes::StorageKind::kIntermediate)
    return arena.UseIntermediate(location, step);
  if (location.kind == passes::StorageKind::kConstant) {
    return {.region = Region::kWeights, .offset = weights.PlaceConstant(location.index)};
  }
  if (location.kind == passes::StorageKind::kReport) return ArenaBuffers::UseReport(location.index);
  if (location.kind == passes::StorageKind::kSlot)
    return {Region::kSlot, location.index, FixedOffset(location)};
  return {.region = location.kind == passes::StorageKind::kInput ? Region::kInput : Region::kOutput,
          .index = location.index,
          .offset = FixedOffset(location)};
}

}  // namespace

absl::StatusOr<StepPlan> PlanSteps(const passes::KernelGraph& graph,
                                   std::span<const CompiledKernel> kernels, Weights& weights,
                                   bool saves_memory) {
  StepPlan plan;
  ArenaBuffers arena(graph);
  for (int number = 0; const passes::WorkloadCall& call : graph.calls) {
    const CompiledKernel& kernel = kernels[call.workload];
    codegen::ModelStep step{.name = kernel.name,
                            .description = Describe(call),
                            .flops = Saturate(CountFlops(graph.workloads[call.workload])),
                            .bytes = Saturate(CountBytes(graph.workloads[call.workload])),
                            .call = kernel.Call(),
                            .arguments = {},
                            .module = static_cast<size_t>(call.workload)};
    for (const KernelArgument& argument : kernel.Arguments()) {
      if (argument.scope == loop::BufferScope::kPrepared)
        HONE_RETURN_IF_ERROR(CheckBufferSize(step, argument.bytes));
      step.arguments.push_back(Place(argument, call, number, arena, weights));
    }
    if (saves_memory)
      step.arguments.push_back(arena.AddShared(kernel.kernel.scratch_bytes, number));
    plan.steps.push_back(std::move(step));
    ++number;
  }
  HONE_RETURN_IF_ERROR(arena.AssignOffsets(plan, saves_memory));
  return plan;
}

}  // namespace hone::driver
