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
#include "compiler/interpreter/workload_interpreter.h"
#include "compiler/schedule/lower.h"
#include "rpc/worker/gpu_kernel.h"
#include "support/status.h"
#include "tests/gpu/gpu_tools.h"

namespace hone {
namespace {

// Written from the PTX manual's figures of the fragments of mma.m16n8k8 and mma.m16n8k16. A word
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
#define MMA(c, a, b, packed) \
  vstore4(vload4(0, a), 0, words + 6 * THREAD); \
  vstore2(vload2(0, b), 0, words + 6 * THREAD + 4); \
  BARRIER; \
  multiply(words + THREAD / 32 * 32 * 6, c, packed); \
  BARRIER
#define MMA_FLOAT16(c, a, b) MMA(c, a, b, 2)
#define MMA_TF32(c, a, b) MMA(c, a, b, 1)
)";

std::string EmulateTensorCores(const std::string& source) {
  if (!absl::StrContains(source, "MMA_")) return source;
  return kTensorCores + absl::StrReplaceAll(source, {{"SHARED float4",
                                                      "SHARED u32 words[6 * 512]; SHARED float4"}});
}

absl::StatusOr<std::unique_ptr<rpc::GpuKernel>> Load(driver::CompiledKernel compiled) {
  UseGpuTools();
  trial::Response devices;
  HONE_RETURN_IF_ERROR(rpc::ServeListGpus({}, devices));
  Target target;
  target.gpu = Gpu{.api = GpuApi::kOpenCl, .device = devices.gpus(0).name()};
  HONE_ASSIGN_OR_RETURN(const std::string source,
                        driver::PrintGpuSource(compiled.kernel, *target.gpu, compiled.name, {}));
  compiled.module = codegen::GpuModule{.text = EmulateTensorCores(source)};
  HONE_ASSIGN_OR_RETURN(const std::string bytes, autotuner::EncodeProgram(compiled, target));
  trial::Program program;
  if (!program.ParseFromString(bytes)) return BugError("the program is malformed");
  return rpc::GpuKernel::Load(program);
}

}  // namespace

absl::StatusOr<std::vector<Array>> RunOnOpenCl(const Workload& workload,
                                               const schedule::Trace& trace, const Target& target,
                                               std::span<const Array> inputs) {
  HONE_ASSIGN_OR_RETURN(schedule::LoweredWorkload lowered,
                        schedule::Lower(workload, trace, target));
  const driver::CompiledKernel compiled{.name = "kernel", .kernel = std::move(lowered.kernel)};
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<rpc::GpuKernel> kernel, Load(compiled));

  std::vector<Array> prepared;
  if (!lowered.prepare.Outputs().empty()) {
    std::vector<Array> constants;
    for (size_t i = 0; const int id : workload.Inputs()) {
      if (workload.tensors[id].role == TensorRole::kConstant) constants.push_back(inputs[i]);
      ++i;
    }
    HONE_ASSIGN_OR_RETURN(prepared, interpreter::InterpretWorkload(lowered.prepare, constants));
  }
  std::vector<Array> outputs;
  for (const int id : workload.Outputs()) {
    const Tensor& tensor = workload.tensors[id];
    outputs.emplace_back(tensor.type, Shape{EvaluateExtent(tensor.Span())});
  }
  std::vector<Array> arrays;
  std::vector<void*> pointers;
  for (const driver::KernelArgument& argument : compiled.Arguments()) {
    Array& array = arrays.emplace_back(DType::kUInt8, Shape{argument.bytes});
    std::fill_n(array.mutable_data(), argument.bytes, std::byte{0xff});  // NaN, if it is read.
    if (argument.scope == loop::BufferScope::kInput) array = inputs[argument.source];
    if (argument.scope == loop::BufferScope::kPrepared) array = prepared[argument.source];
    if (argument.scope == loop::BufferScope::kOutput) array = outputs[argument.source];
    pointers.push_back(array.mutable_data());
  }
  HONE_RETURN_IF_ERROR(kernel->Run(pointers));
  return outputs;
}

}  // namespace hone
