#include "tests/gpu/opencl_runner.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "autotuner/measure/messages.h"
#include "compiler/driver/compile_kernel.h"
#include "rpc/worker/gpu_kernel.h"
#include "support/status.h"
#include "tests/gpu/gpu_tools.h"
#include "tests/schedules/kernel_arguments.h"

namespace hone {
namespace {

// Written from the PTX manual's figures of the fragments of mma.m16n8k8, k16 and k32. A word
// holds `packed` neighbouring steps.
constexpr const char* kTensorCores = R"(
float element(__local uint* word, int step, int packed) {
  return packed == 2 ? vload_half(step % 2, (__local half*)word) : as_float(*word & 0xffffe000u);
}
void multiply(__local uint* warp, float* c, int packed) {
  const int lane = get_local_id(0) % 32;
  for (int i = 0; i < 4; ++i) {
    const int row = lane / 4 + 8 * (i / 2), column = 2 * (lane % 4) + i % 2;
    for (int k = 0; k < 8 * packed; ++k) {
      const int word = k / packed;
      c[i] += element(warp + 6 * (row % 8 * 4 + word % 4) + row / 8 + 2 * (word / 4), k, packed) *
              element(warp + 6 * (column * 4 + word % 4) + 4 + word / 4, k, packed);
    }
  }
}
void multiply_bytes(__local uint* warp, int* c, bool is_a_signed, bool is_b_signed) {
  const int lane = get_local_id(0) % 32;
  for (int i = 0; i < 4; ++i) {
    const int row = lane / 4 + 8 * (i / 2), column = 2 * (lane % 4) + i % 2;
    for (int k = 0; k < 32; ++k) {
      const uchar a = warp[6 * (row % 8 * 4 + k / 4 % 4) + row / 8 + 2 * (k / 16)] >> 8 * (k % 4);
      const uchar b = warp[6 * (column * 4 + k / 4 % 4) + 4 + k / 16] >> 8 * (k % 4);
      c[i] += (is_a_signed ? (char)a : a) * (is_b_signed ? (char)b : b);
    }
  }
}
#define IS_SIGNED_s8 true
#define IS_SIGNED_u8 false
#define MMA(function, c, a, b, ...) \
  vstore4(vload4(0, a), 0, words + 6 * THREAD); \
  vstore2(vload2(0, b), 0, words + 6 * THREAD + 4); \
  BARRIER; \
  function(words + THREAD / 32 * 32 * 6, c, __VA_ARGS__); \
  BARRIER
#define MMA_FLOAT16(c, a, b) MMA(multiply, c, a, b, 2)
#define MMA_TF32(c, a, b) MMA(multiply, c, a, b, 1)
#define MMA_BYTES(A, B, c, a, b) MMA(multiply_bytes, c, a, b, IS_SIGNED_##A, IS_SIGNED_##B)
)";

// A copy lands as late as PTX allows, and spoils its place at once, so that either end of it shows.
constexpr const char* kLateCopies = R"(
typedef struct { int offset; uint word; int group; } Late;
#define COPY(bytes, to, from, is_valid) \
  for (int w = 0; w < bytes / 4; ++w, ++made) { \
    ((LOCAL u32*)(to))[w] = 0x7fc07e00u; \
    late[made % 256].offset = (LOCAL u32*)(to) + w - (LOCAL u32*)scratch; \
    late[made % 256].word = (is_valid) ? ((GLOBAL const u32*)(from))[w] : 0; \
    late[made % 256].group = group; \
  }
#define AWAIT_COPIES(left) \
  for (++group; done < made && late[done % 256].group < group - left; ++done) \
    ((LOCAL u32*)scratch)[late[done % 256].offset] = late[done % 256].word
)";

std::string Emulate(std::string source) {
  if (absl::StrContains(source, "MMA_"))
    source =
        kTensorCores + absl::StrReplaceAll(
                           source, {{"SHARED float4", "SHARED u32 words[6 * 512]; SHARED float4"}});
  if (absl::StrContains(source, "AWAIT_COPIES"))
    source = kLateCopies +
             absl::StrReplaceAll(
                 source, {{"SHARED float4",
                           "Late late[256]; int made = 0, done = 0, group = 0; SHARED float4"}});
  return source;
}

absl::StatusOr<std::unique_ptr<rpc::GpuKernel>> Load(driver::CompiledKernel compiled,
                                                     std::span<const int64_t> symbols,
                                                     const SourceEdit& edit) {
  UseGpuTools();
  trial::Response devices;
  HONE_RETURN_IF_ERROR(rpc::ServeListGpus({}, devices));
  Target target;
  target.gpu = Gpu{.api = GpuApi::kOpenCl, .device = devices.gpus(0).name()};
  HONE_ASSIGN_OR_RETURN(const std::string source,
                        driver::PrintGpuSource(compiled.kernel, *target.gpu, compiled.name, {}));
  compiled.module =
      codegen::GpuModule{.text = Emulate(absl::StrReplaceAll(source, {{edit.first, edit.second}}))};
  compiled.typical_symbols.assign(symbols.begin(), symbols.end());
  HONE_ASSIGN_OR_RETURN(const std::string bytes, autotuner::EncodeProgram(compiled, target));
  trial::Program program;
  if (!program.ParseFromString(bytes)) return BugError("the program is malformed");
  // It was written for the typical sizes.
  for (int i = 0; const driver::KernelArgument& argument : compiled.Arguments(symbols))
    program.mutable_arguments(i++)->set_bytes(argument.bytes);
  return rpc::GpuKernel::Load(program);
}

}  // namespace

absl::StatusOr<std::vector<Array>> RunOnOpenCl(const WorkloadExample& example,
                                               const schedule::Trace& trace, const Target& target,
                                               const SourceEdit& edit) {
  HONE_ASSIGN_OR_RETURN(const driver::CompiledKernel compiled,
                        driver::LowerKernel(example.workload, trace, target, "kernel"));
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<rpc::GpuKernel> kernel,
                        Load(compiled, example.symbols, edit));
  return CallWithArguments(example, compiled, [&](std::span<Array> arrays) {
    std::vector<void*> pointers;
    for (Array& array : arrays) pointers.push_back(array.mutable_data());
    return kernel->Run(pointers);
  });
}

}  // namespace hone
