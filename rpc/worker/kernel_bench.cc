#include "rpc/worker/kernel_bench.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "rpc/worker/trial_timing.h"
#include "runtime/phase.h"
#include "support/random.h"
#include "support/status.h"

namespace hone::rpc {
namespace {

using trial::Argument;

constexpr int64_t kMaxBufferBytes = int64_t{1} << 36U;
constexpr size_t kCachedPrograms = 4;
constexpr std::byte kPoison{0xff};  // NaN in every floating-point type.

int64_t Aligned(int64_t bytes) { return (bytes + 63) / 64 * 64; }

absl::Status CheckSize(int64_t bytes) {
  if (bytes >= 0 && bytes <= kMaxBufferBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("cannot allocate ", bytes, " bytes"));
}

HoneDataType TypeOf(const trial::ElementType& type) {
  return {static_cast<uint8_t>(type.code()), static_cast<uint8_t>(type.bits()), 1};
}

bool IsSpare(const Argument& argument) {
  return argument.scope() == Argument::PREPARED || argument.scope() == Argument::SHARED;
}

// The size of each of a program's buffers in one scope, by source.
std::vector<int64_t> SizesIn(const trial::Program& program, Argument::Scope scope) {
  std::vector<int64_t> sizes;
  for (const Argument& argument : program.arguments()) {
    if (argument.scope() != scope) continue;
    sizes.resize(std::max<size_t>(sizes.size(), argument.source() + 1));
    sizes[argument.source()] = argument.bytes();
  }
  return sizes;
}

absl::StatusOr<std::vector<void*>> Pointers(
    const trial::Program& program, std::map<Argument::Scope, std::vector<Memory>>& sources) {
  std::vector<void*> pointers;
  for (const Argument& argument : program.arguments()) {
    const std::vector<Memory>& buffers = sources[argument.scope()];
    if (argument.source() >= std::ssize(buffers) ||
        argument.bytes() > std::ssize(buffers[argument.source()])) {
      return InvalidError("the kernel's argument ", pointers.size(), " has no buffer of its size");
    }
    pointers.push_back(buffers[argument.source()].data());
  }
  return pointers;
}

}  // namespace

absl::StatusOr<KernelBench::Region> KernelBench::Region::Allocate(std::span<const int64_t> sizes) {
  int64_t total = 0;
  for (const int64_t size : sizes) {
    HONE_RETURN_IF_ERROR(CheckSize(size));
    total += Aligned(size);
  }
  // A small buffer of a real network lies on a huge page too, among others.
  constexpr int64_t kHugePageBytes = 2 << 20;
  Region region;
  HONE_ASSIGN_OR_RETURN(region.pages,
                        host::AllocatePages((total / kHugePageBytes + 1) * kHugePageBytes));
  std::byte* next = region.pages.get();
  for (const int64_t size : sizes) {
    region.buffers.emplace_back(next, size);
    next += Aligned(size);
  }
  return region;
}

absl::StatusOr<KernelBench> KernelBench::Create(const trial::Buffers& buffers) {
  KernelBench bench;
  bench.buffers_ = buffers;
  std::vector<int64_t> sizes;
  for (const trial::Input& input : buffers.inputs()) sizes.push_back(input.bytes());
  HONE_ASSIGN_OR_RETURN(bench.inputs_, Region::Allocate(sizes));
  Random random(1);
  for (int i = 0; const trial::Input& input : buffers.inputs()) {
    HONE_RETURN_IF_ERROR(FillRandomly(bench.inputs_.buffers[i++], TypeOf(input.type()), input.low(),
                                      input.high(),
                                      {input.integers().least(), input.integers().most()}, random));
  }
  HONE_ASSIGN_OR_RETURN(bench.outputs_, Region::Allocate(buffers.output_bytes()));
  HONE_RETURN_IF_ERROR(CheckSize(buffers.l2_bytes()));
  sizes = {buffers.weights_in_l3() ? 2 * buffers.l2_bytes() : 0};
  HONE_ASSIGN_OR_RETURN(bench.scrub_, Region::Allocate(sizes));
  // Pages that were never written are all one page.
  std::ranges::fill(bench.scrub_.buffers[0], std::byte{1});
  return bench;
}

bool KernelBench::Serves(const trial::Buffers& buffers) const {
  return buffers.SerializeAsString() == buffers_.SerializeAsString();
}

absl::StatusOr<KernelBench::LoadedProgram*> KernelBench::Load(const std::string& bytes) {
  const auto cached = std::ranges::find(programs_, bytes, &LoadedProgram::bytes);
  if (cached != programs_.end()) {
    programs_.splice(programs_.begin(), programs_, cached);
    return &programs_.front();
  }
  trial::Program program;
  if (!program.ParseFromString(bytes)) return InvalidError("the program is malformed");
  for (const Argument& argument : program.arguments()) {
    HONE_RETURN_IF_ERROR(CheckSize(argument.bytes()));
    if (argument.source() < 0 || argument.source() > 1 << 20) {
      return InvalidError("an argument's source is out of range");
    }
  }
  std::optional<host::KernelLibrary> library;
  std::unique_ptr<GpuKernel> gpu;
  if (program.has_gpu()) {
    HONE_ASSIGN_OR_RETURN(gpu, GpuKernel::Load(program));
  } else {
    HONE_ASSIGN_OR_RETURN(library, host::KernelLibrary::Load(program.library()));
  }
  host::KernelCall call;
  call.scratch_bytes = program.scratch_bytes();
  call.symbols.assign(program.symbols().begin(), program.symbols().end());
  for (const trial::Phase& phase : program.phases()) {
    call.phases.push_back({.function = phase.function(), .tasks = phase.tasks()});
  }
  if (programs_.size() == kCachedPrograms) programs_.pop_back();
  programs_.push_front(
      {bytes, std::move(program), std::move(library), std::move(gpu), std::move(call)});
  return &programs_.front();
}

KernelBench::SpareKind KernelBench::KindOf(const Argument& argument) {
  return {argument.scope(), argument.type().code(), argument.type().bits()};
}

absl::Status KernelBench::Reserve(const trial::Program& program) {
  std::map<SpareKind, int64_t> needed;
  for (const Argument& argument : program.arguments()) {
    if (IsSpare(argument)) needed[KindOf(argument)] += Aligned(argument.bytes());
  }
  for (const auto& [kind, bytes] : needed) {
    if (spares_.contains(kind) && std::ssize(spares_[kind].buffers[0]) >= bytes) continue;
    const int64_t with_room = Aligned(bytes + bytes / 8);  // Other tiles pad a little differently.
    HONE_ASSIGN_OR_RETURN(Region region, Region::Allocate({&with_room, 1}));
    const auto [scope, code, bits] = kind;
    Random random(2);
    // Small enough that long sums stay in the range where activations do their usual work.
    HONE_RETURN_IF_ERROR(FillRandomly(region.buffers[0],
                                      {static_cast<uint8_t>(code), static_cast<uint8_t>(bits), 1},
                                      -0.05F, 0.05F, {}, random));
    spares_[kind] = std::move(region);
  }
  return absl::OkStatus();
}

KernelBench::Sources KernelBench::TimingSources(const trial::Program& program) const {
  Sources sources = {{Argument::INPUT, inputs_.buffers}, {Argument::OUTPUT, outputs_.buffers}};
  std::map<SpareKind, int64_t> used;
  for (const Argument& argument : program.arguments()) {
    if (!IsSpare(argument)) continue;
    std::vector<Memory>& buffers = sources[argument.scope()];
    buffers.resize(std::max<size_t>(buffers.size(), argument.source() + 1));
    int64_t& offset = used[KindOf(argument)];
    buffers[argument.source()] =
        spares_.at(KindOf(argument)).buffers[0].subspan(offset, argument.bytes());
    offset += Aligned(argument.bytes());
  }
  return sources;
}

absl::StatusOr<double> KernelBench::TimeOnce(const LoadedProgram& loaded,
                                             host::ThreadPool& pool) const {
  Sources sources = TimingSources(loaded.program);
  HONE_ASSIGN_OR_RETURN(const std::vector<void*> pointers, Pointers(loaded.program, sources));
  if (loaded.gpu) return loaded.gpu->Time(pointers);
  HONE_ASSIGN_OR_RETURN(const std::vector<runtime::Phase> phases,
                        loaded.library->Bind(loaded.call, pointers));
  std::vector<Memory> weights = sources[Argument::PREPARED];
  // In a network the output's memory held another tensor, which the cores also had in shares.
  std::vector<Memory> activations = outputs_.buffers;
  for (const Argument& argument : loaded.program.arguments()) {
    if (argument.scope() != Argument::INPUT) continue;
    const bool constant = buffers_.inputs(static_cast<int>(argument.source())).constant();
    (constant ? weights : activations).push_back(inputs_.buffers[argument.source()]);
  }
  if (buffers_.weights_in_l3()) weights.clear();
  HONE_RETURN_IF_ERROR(ArrangeCaches(
      {.flushed = weights, .scrub = scrub_.buffers[0], .written = activations}, pool));
  return TimeCall([&] { return pool.Run(phases, loaded.call.scratch_bytes); });
}

absl::Status KernelBench::Time(const trial::TimeKernels& request, host::ThreadPool& pool,
                               trial::Response& response) {
  HONE_ASSIGN_OR_RETURN(LoadedProgram* const incumbent, Load(request.incumbent()));
  HONE_ASSIGN_OR_RETURN(LoadedProgram* const candidate, Load(request.candidate()));
  for (LoadedProgram* loaded : {incumbent, candidate}) {
    if (loaded->warm) continue;
    HONE_RETURN_IF_ERROR(Reserve(loaded->program));
    HONE_RETURN_IF_ERROR(TimeOnce(*loaded, pool).status());  // Faults its pages in.
    loaded->warm = true;
  }
  return TimeInAlternation(
      request.effort(),
      [&](bool is_candidate) { return TimeOnce(is_candidate ? *candidate : *incumbent, pool); },
      response);
}

absl::Status KernelBench::RunOnce(const LoadedProgram& loaded, Sources sources,
                                  host::ThreadPool& pool) {
  HONE_ASSIGN_OR_RETURN(const Region shared,
                        Region::Allocate(SizesIn(loaded.program, Argument::SHARED)));
  for (const Memory memory : shared.buffers) std::ranges::fill(memory, kPoison);
  sources[Argument::SHARED] = shared.buffers;
  HONE_ASSIGN_OR_RETURN(const std::vector<void*> pointers, Pointers(loaded.program, sources));
  return loaded.gpu ? loaded.gpu->Run(pointers) : loaded.library->Run(loaded.call, pointers, pool);
}

absl::StatusOr<KernelBench::Region> KernelBench::Prepare(const std::string& bytes,
                                                         host::ThreadPool& pool) {
  if (bytes.empty()) return Region();
  HONE_ASSIGN_OR_RETURN(const LoadedProgram* const loaded, Load(bytes));
  HONE_ASSIGN_OR_RETURN(Region prepared,
                        Region::Allocate(SizesIn(loaded->program, Argument::OUTPUT)));
  Sources sources = {{Argument::OUTPUT, prepared.buffers}};
  for (int i = 0; i < buffers_.inputs_size(); ++i) {
    if (buffers_.inputs(i).constant()) sources[Argument::INPUT].push_back(inputs_.buffers[i]);
  }
  HONE_RETURN_IF_ERROR(RunOnce(*loaded, std::move(sources), pool));
  return prepared;
}

absl::Status KernelBench::Run(const trial::RunKernel& request, host::ThreadPool& pool,
                              trial::Response& response) {
  HONE_ASSIGN_OR_RETURN(const Region prepared, Prepare(request.prepare(), pool));
  HONE_ASSIGN_OR_RETURN(const LoadedProgram* const loaded, Load(request.program()));
  for (const Memory memory : outputs_.buffers) std::ranges::fill(memory, kPoison);
  HONE_RETURN_IF_ERROR(RunOnce(*loaded,
                               {{Argument::INPUT, inputs_.buffers},
                                {Argument::PREPARED, prepared.buffers},
                                {Argument::OUTPUT, outputs_.buffers}},
                               pool));
  for (const Memory memory : outputs_.buffers) response.add_outputs(memory.data(), memory.size());
  return absl::OkStatus();
}

}  // namespace hone::rpc
