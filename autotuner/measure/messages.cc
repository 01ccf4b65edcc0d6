#include "autotuner/measure/messages.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iterator>
#include <vector>

#include "compiler/codegen/link/model.h"
#include "compiler/loop/kernel.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/expr.h"
#include "support/status.h"

namespace hone::autotuner {
namespace {

trial::Argument::Scope EncodeScope(loop::BufferScope scope) {
  switch (scope) {
    case loop::BufferScope::kInput:
      return trial::Argument::INPUT;
    case loop::BufferScope::kPrepared:
      return trial::Argument::PREPARED;
    case loop::BufferScope::kOutput:
      return trial::Argument::OUTPUT;
    default:
      return trial::Argument::SHARED;
  }
}

Array ToArray(DType type, const std::string& bytes) {
  Array array(type, {std::ssize(bytes) / ByteWidth(type)});
  if (array.byte_size() > 0) std::memcpy(array.mutable_data(), bytes.data(), array.byte_size());
  return array;
}

template <typename Message>
absl::StatusOr<PairedTimes> DecodePairs(const Message& message) {
  PairedTimes times = {
      .candidate = {message.candidate_seconds().begin(), message.candidate_seconds().end()},
      .incumbent = {message.incumbent_seconds().begin(), message.incumbent_seconds().end()}};
  const auto valid = [](double seconds) { return seconds > 0 && std::isfinite(seconds); };
  if (times.candidate.empty() || times.candidate.size() != times.incumbent.size() ||
      !std::ranges::all_of(times.candidate, valid) ||
      !std::ranges::all_of(times.incumbent, valid)) {
    return absl::AbortedError("the device's timings are malformed");
  }
  return times;
}

}  // namespace

trial::ElementType EncodeType(DType type) {
  trial::ElementType encoded;
  encoded.set_code(codegen::ToApiType(type).code);
  encoded.set_bits(codegen::ToApiType(type).bits);
  return encoded;
}

trial::IntegerRange EncodeRange(const IntegerRange& range) {
  trial::IntegerRange encoded;
  encoded.set_least(range.least);
  encoded.set_most(range.most);
  return encoded;
}

trial::GpuCode EncodeGpu(const Gpu& gpu) {
  trial::GpuCode encoded;
  encoded.set_is_cuda(gpu.api == GpuApi::kCuda);
  encoded.set_device(gpu.device);
  encoded.set_architecture(gpu.architecture);
  return encoded;
}

absl::StatusOr<std::string> EncodeProgram(const driver::CompiledKernel& kernel,
                                          const Target& target) {
  trial::Program program;
  if (kernel.module) {
    trial::GpuCode& code = *program.mutable_gpu() = EncodeGpu(*target.gpu);
    code.set_text(kernel.module->text);
    code.set_cubin(kernel.module->cubin);
    code.set_toolkit_version(kernel.module->toolkit_version);
  } else {
    HONE_ASSIGN_OR_RETURN(*program.mutable_library(), kernel.Link());
  }
  const host::KernelCall call = kernel.Call();
  program.set_scratch_bytes(call.scratch_bytes);
  program.mutable_symbols()->Add(call.symbols.begin(), call.symbols.end());
  for (const host::PhaseCall& phase : call.phases) {
    trial::Phase& encoded = *program.add_phases();
    encoded.set_function(phase.function);
    encoded.set_tasks(phase.tasks);
    encoded.set_threads(phase.threads);
    encoded.set_shared_bytes(phase.shared_bytes);
  }
  int64_t shared = 0;
  for (const driver::KernelArgument& argument : kernel.Arguments()) {
    trial::Argument& encoded = *program.add_arguments();
    encoded.set_scope(EncodeScope(argument.scope));
    encoded.set_source(argument.scope == loop::BufferScope::kShared ? shared++ : argument.source);
    *encoded.mutable_type() = EncodeType(argument.type);
    encoded.set_bytes(argument.bytes);
  }
  return program.SerializeAsString();
}

trial::Effort EncodeEffort(const Effort& effort) {
  trial::Effort encoded;
  encoded.set_pairs(effort.pairs);
  encoded.set_seconds(effort.seconds);
  return encoded;
}

absl::StatusOr<PairedTimes> DecodeTimes(const trial::Response& response) {
  return DecodePairs(response);
}

absl::StatusOr<PairedTimes> DecodeTimes(const trial::KernelTimes& times) {
  return DecodePairs(times);
}

std::string CompareOutput(DType type, const std::string& actual, const std::string& expected,
                          Tolerance tolerance) {
  if (actual == expected) return "";
  return DescribeMismatch(ToArray(type, actual), ToArray(type, expected), tolerance);
}

int64_t CountFinite(DType type, const std::string& output) {
  const Array array = ToArray(type, output);
  int64_t count = 0;
  for (int64_t i = array.size(); i-- > 0;) count += std::isfinite(array.GetFloat(i)) ? 1 : 0;
  return count;
}

}  // namespace hone::autotuner
