#include "runtime/bundle.h"

#include <atomic>
#include <cstdint>
#include <cstring>
#include <span>

#include "runtime/cpu.h"
#include "runtime/hone.h"
#include "runtime/processor.h"
#include "runtime/program.h"

namespace hone::runtime {
namespace {

using Work = void (*)(void* job, int thread);
using Launch = void (*)(void* user, int threads, Work work, void* job);

struct BundleJob {
  Phase phase;
  std::byte* scratch;
  size_t scratch_stride;
  int threads;
};

// As in the pool, a thread keeps to the same rows from kernel to kernel.
void RunShare(void* argument, int thread) {
  const auto& [phase, scratch, scratch_stride, threads] = *static_cast<const BundleJob*>(argument);
  const KernelFloatMode mode;
  const int64_t end = phase.tasks * (thread + 1) / threads;
  for (int64_t task = phase.tasks * thread / threads; task < end; ++task)
    phase.function(phase.arguments, phase.symbols, scratch + thread * scratch_stride, task);
}

// Null if this CPU can run none. Asking it is slow, above all in a virtual machine.
const Program* RunnableProgram() {
  static constinit std::atomic<const Program*> known = nullptr;
  if (const Program* program = known) return program;
  const Program& program = ChooseProgram();
  if (CheckCpu(program.info.cpu, program.info.features, nullptr) != HONE_OK) return nullptr;
  return known = &program;
}

// The arena is done with, so a failure can go at the start of the workspace.
int JudgeBundle(const Program& program, const std::byte* arena, void* workspace) {
  for (size_t i = 0; i < program.check_count; ++i) {
    const CheckReport& report = reinterpret_cast<const CheckReport*>(arena)[i];
    if (report.holds()) continue;
    const BundleFailure failure = {program.checks[i].text, report.culprit(), report.low,
                                   report.end};
    memcpy(workspace, &failure, sizeof failure);
    return kBundleOutOfRange;
  }
  return HONE_OK;
}

int RunBundle(void* const* inputs, void* const* outputs, void* workspace, int threads,
              Launch launch, void* user) {
  const Program* program = RunnableProgram();
  if (program == nullptr) return HONE_UNSUPPORTED_CPU;
  if (inputs == nullptr || outputs == nullptr || workspace == nullptr || threads < 1 ||
      (threads > 1 && launch == nullptr)) {
    return HONE_INVALID_ARGUMENT;
  }
  const auto tensor = [&](size_t index) {
    const size_t input_count = program->info.input_count;
    return static_cast<std::byte*>(index < input_count ? inputs[index]
                                                       : outputs[index - input_count]);
  };
  for (size_t index = 0; index < program->tensor_count(); ++index) {
    if (tensor(index) == nullptr && program->tensors[index].bytes > 0) return HONE_INVALID_ARGUMENT;
  }

  const BundleLayout layout(program->info.arena_bytes, program->argument_count,
                            program->scratch_bytes);
  auto* arena =
      reinterpret_cast<std::byte*>(RoundUp(reinterpret_cast<size_t>(workspace), kCacheLineBytes));
  auto* arguments = reinterpret_cast<void**>(arena + layout.arguments);
  for (size_t i = 0; i < program->argument_count; ++i) {
    const auto [region, offset] = program->arguments[i];
    std::byte* start = region >= kFirstTensorRegion ? tensor(region - kFirstTensorRegion) : arena;
    if (region == kWeightRegion) start = const_cast<std::byte*>(program->weights);
    arguments[i] = start + offset;
  }
  for (const ProgramPhase& phase : std::span(program->phases, program->phase_count)) {
    BundleJob job = {
        .phase = {phase.function, arguments + phase.first_argument, phase.symbols, phase.tasks},
        .scratch = arena + layout.scratch,
        .scratch_stride = layout.thread_bytes,
        .threads = phase.tasks > 1 ? threads : 1};
    if (job.threads > 1) {
      launch(user, threads, RunShare, &job);
    } else {
      RunShare(&job, 0);
    }
  }
  return JudgeBundle(*program, arena, workspace);
}

}  // namespace
}  // namespace hone::runtime

// The header's structures of tensors are arrays of pointers here.
extern "C" int hone_bundle_run_parallel(void* const* inputs, void* const* outputs, void* workspace,
                                        int threads, hone::runtime::Launch launch, void* user) {
  return hone::runtime::RunBundle(inputs, outputs, workspace, threads, launch, user);
}

extern "C" int hone_bundle_run(void* const* inputs, void* const* outputs, void* workspace) {
  return hone::runtime::RunBundle(inputs, outputs, workspace, 1, nullptr, nullptr);
}
