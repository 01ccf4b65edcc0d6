#include "autotuner/measure/machine_limits.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "autotuner/measure/messages.h"
#include "compiler/codegen/resolve_target.h"
#include "compiler/driver/compile_kernel.h"
#include "compiler/loop/statement.h"
#include "host/kernel_library.h"
#include "host/thread_pool.h"
#include "support/status.h"

namespace hone::autotuner {
namespace {

constexpr DType kType = DType::kFloat32;
constexpr int64_t kElementBytes = sizeof(float);
constexpr int64_t kTasksPerThread = 8;  // So that a thread which starts late loses little.
constexpr std::chrono::milliseconds kProbeTime(80);
constexpr int kLeastRuns = 3;

// Each task takes a tile of vectors through `steps` multiply-adds, without leaving the registers.
struct Probe {
  int64_t tasks = 0;
  int64_t steps = 0;
  int64_t vectors = 0;
  int64_t lanes = 0;
  bool streams = false;  // Whether each step adds new data from memory.
  int64_t threads = 0;   // In a GPU's block, where each is a task.

  int64_t tile() const { return vectors * lanes; }
  int64_t points() const { return tasks * steps * tile(); }
  int64_t input_elements() const { return streams ? points() : tile(); }
};

loop::Kernel MakeKernel(const Probe& probe) {
  constexpr int kInput = 0;
  constexpr int kOutput = 1;
  constexpr int kTile = 2;
  const Expr thread = Variable(4);
  const Expr task = probe.threads > 0 ? Variable(0) * probe.threads + thread : Variable(0);
  const Expr step = Variable(1);
  // A GPU's neighbouring threads read neighbouring tiles.
  const Expr streamed = probe.threads > 0 ? step * probe.tasks + task : task * probe.steps + step;
  // `statement` is given the offset of an element within the tile.
  const auto over_tile = [&](int depth,
                             absl::FunctionRef<loop::StatementPtr(const Expr&)> statement) {
    const Expr vector = Variable(depth);
    const Expr lane = Variable(depth + 1);
    return loop::MakeFor(vector, probe.vectors, loop::LoopKind::kUnrolled,
                         loop::MakeFor(lane, probe.lanes, loop::LoopKind::kVectorized,
                                       statement(vector * probe.lanes + lane)));
  };
  // Starting from memory keeps the compiler from seeing that the vectors are all the same.
  const loop::StatementPtr begin = over_tile(
      1, [](const Expr& at) { return loop::MakeStore(kTile, at, loop::Load(kInput, kType, at)); });
  const loop::StatementPtr update = over_tile(2, [&](const Expr& at) {
    const Expr half = Constant(kType, 0.5);
    const Expr addend =
        probe.streams ? loop::Load(kInput, kType, streamed * probe.tile() + at) : half;
    return loop::MakeStore(kTile, at, Fma(loop::Load(kTile, kType, at), half, addend));
  });
  const loop::StatementPtr end = over_tile(1, [&](const Expr& at) {
    return loop::MakeStore(kOutput, task * probe.tile() + at, loop::Load(kTile, kType, at));
  });
  loop::StatementPtr body = loop::MakeBlock(
      {begin, loop::MakeFor(step, probe.steps, loop::LoopKind::kSerial, update), end});
  if (probe.threads > 0) body = loop::MakeFor(thread, probe.threads, loop::LoopKind::kThread, body);
  const int64_t groups = probe.tasks / std::max<int64_t>(probe.threads, 1);
  return {.buffers = {{.scope = loop::BufferScope::kInput, .elements = probe.input_elements()},
                      {.scope = loop::BufferScope::kOutput, .elements = probe.tasks * probe.tile()},
                      {.scope = loop::BufferScope::kRegisters, .elements = probe.tile()}},
          .phases = {{groups, loop::MakeFor(Variable(0), groups, loop::LoopKind::kParallel, body),
                      probe.threads}}};
}

absl::StatusOr<double> TimeHere(const Probe& probe, const driver::CompiledKernel& compiled,
                                host::ThreadPool& pool) {
  HONE_ASSIGN_OR_RETURN(const std::string bytes, compiled.Link());
  HONE_ASSIGN_OR_RETURN(const host::KernelLibrary library, host::KernelLibrary::Load(bytes));

  // Pages that were never written would all be the system's one page of zeros.
  HONE_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> input,
                        host::AllocatePages(probe.input_elements() * kElementBytes));
  std::fill_n(reinterpret_cast<float*>(input.get()), probe.input_elements(), 0.3F);
  std::vector<float> output(probe.tasks * probe.tile());
  const std::array<void*, 2> arguments = {input.get(), output.data()};
  const host::KernelCall call = compiled.Call();
  HONE_ASSIGN_OR_RETURN(const std::vector<runtime::Phase> phases, library.Bind(call, arguments));

  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + kProbeTime;
  double best = std::numeric_limits<double>::infinity();
  for (int run = 0; run < kLeastRuns || Clock::now() < deadline; ++run) {
    const Clock::time_point start = Clock::now();
    HONE_RETURN_IF_ERROR(pool.Run(phases));
    best = std::min(best, std::chrono::duration<double>(Clock::now() - start).count());
  }
  return best;
}

absl::StatusOr<double> TimeThere(const Probe& probe, const driver::CompiledKernel& compiled,
                                 const Target& target, rpc::Device& device) {
  constexpr double kTimeoutSeconds = 120;
  trial::Request request;
  request.set_threads(target.threads);
  if (target.gpu) *request.mutable_gpu() = EncodeGpu(*target.gpu);
  trial::TimeKernels& timing = *request.mutable_time_kernels();
  trial::Input& input = *timing.mutable_buffers()->add_inputs();
  input.mutable_type()->set_code(HONE_FLOAT);
  input.mutable_type()->set_bits(8 * kElementBytes);
  input.set_bytes(probe.input_elements() * kElementBytes);
  input.set_constant(true);  // So that it comes from memory.
  input.set_high(1);
  timing.mutable_buffers()->add_output_bytes(probe.tasks * probe.tile() * kElementBytes);
  HONE_ASSIGN_OR_RETURN(*timing.mutable_candidate(), EncodeProgram(compiled, target));
  timing.set_incumbent(timing.candidate());
  *timing.mutable_effort() =
      EncodeEffort({kLeastRuns, std::chrono::duration<double>(kProbeTime).count()});
  HONE_ASSIGN_OR_RETURN(const trial::Response response, device.Call(request, kTimeoutSeconds, {}));
  HONE_ASSIGN_OR_RETURN(const PairedTimes times, DecodeTimes(response));
  return std::min(std::ranges::min(times.candidate), std::ranges::min(times.incumbent));
}

// Gives the seconds of a probe's fastest run.
using ProbeTimer =
    absl::FunctionRef<absl::StatusOr<double>(const Probe&, const driver::CompiledKernel&)>;

absl::StatusOr<double> PointsPerSecond(const Probe& probe, const Target& target, ProbeTimer time) {
  driver::CompiledKernel compiled{
      .name = "probe", .kernel = MakeKernel(probe), .prepare = {}, .object = {}};
  HONE_RETURN_IF_ERROR(compiled.Emit(target));
  HONE_ASSIGN_OR_RETURN(const double seconds, time(probe, compiled));
  return static_cast<double>(probe.points()) / seconds;
}

absl::StatusOr<MachineLimits> RunProbes(const Target& target, ProbeTimer time) {
  const int64_t threads = target.gpu ? std::min(target.gpu->max_threads, 256) : 0;
  const int64_t tasks =
      kTasksPerThread * (target.gpu ? target.gpu->units * threads : target.threads);
  const int64_t lanes = target.vector_bytes / kElementBytes;

  // Enough independent chains to hide the latency of a multiply-add, for about 2 ms.
  const Probe arithmetic{.tasks = tasks,
                         .steps = target.gpu ? 1 << 11 : 1 << 17,
                         .vectors = target.vector_registers * 3 / 4,
                         .lanes = lanes,
                         .threads = threads};

  HONE_ASSIGN_OR_RETURN(const double multiply_adds, PointsPerSecond(arithmetic, target, time));

  constexpr int64_t kMebibyte = int64_t{1} << 20U;
  const int64_t bytes =
      std::clamp(target.gpu ? INT64_MAX : 4 * target.l3_bytes, 128 * kMebibyte, 256 * kMebibyte);
  Probe memory{.tasks = tasks,
               .steps = 1,
               .vectors = target.gpu ? 1 : 8,
               .lanes = lanes,
               .streams = true,
               .threads = threads};
  memory.steps = bytes / kElementBytes / memory.points();
  HONE_ASSIGN_OR_RETURN(const double elements, PointsPerSecond(memory, target, time));
  return MachineLimits{.flops_per_second = 2 * multiply_adds,
                       .bytes_per_second = elements * kElementBytes};
}

}  // namespace

double MachineLimits::RooflineSeconds(double flops, double bytes) const {
  return std::max(flops / flops_per_second, bytes / bytes_per_second);
}

absl::StatusOr<MachineLimits> MeasureLimits(const Target& target) {
  HONE_RETURN_IF_ERROR(codegen::CheckHostCanRun(target));
  HONE_ASSIGN_OR_RETURN(host::ThreadPool pool, host::ThreadPool::Create(target.threads));
  return RunProbes(target, [&](const Probe& probe, const driver::CompiledKernel& compiled) {
    return TimeHere(probe, compiled, pool);
  });
}

absl::StatusOr<MachineLimits> MeasureLimits(const Target& target, rpc::Device& device) {
  return RunProbes(target, [&](const Probe& probe, const driver::CompiledKernel& compiled) {
    return TimeThere(probe, compiled, target, device);
  });
}

}  // namespace hone::autotuner
