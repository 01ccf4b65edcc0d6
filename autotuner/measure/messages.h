// The compiler's types as the device's messages, and back.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "autotuner/measure/measurer.h"
#include "compiler/driver/compile_kernel.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/dtype.h"
#include "compiler/tensor/workload.h"
#include "rpc/worker/trial.pb.h"
#include "support/random_integers.h"

namespace hone::autotuner {

trial::ElementType EncodeType(DType type);
trial::IntegerRange EncodeRange(const IntegerRange& range);
// The device, without code.
trial::GpuCode EncodeGpu(const Gpu& gpu);

// Links the kernel, and gives a serialised trial::Program.
absl::StatusOr<std::string> EncodeProgram(const driver::CompiledKernel& kernel,
                                          const Target& target);

trial::Effort EncodeEffort(const Effort& effort);
absl::StatusOr<PairedTimes> DecodeTimes(const trial::Response& response);
absl::StatusOr<PairedTimes> DecodeTimes(const trial::KernelTimes& times);

// DescribeMismatch on raw elements.
std::string CompareOutput(DType type, const std::string& actual, const std::string& expected,
                          Tolerance tolerance);
int64_t CountFinite(DType type, const std::string& output);

}  // namespace hone::autotuner
