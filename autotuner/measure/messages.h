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
#include "runtime/runner/trial.pb.h"

namespace hone {

enum class DataRange : uint8_t { kSigned, kPositive };

// The workload's arguments. Constants are scaled so that the sums that they enter stay near 1,
// where activations neither saturate nor hide an error.
trial::Buffers DescribeBuffers(const Workload& workload, DataRange range);

// Links the kernel, and gives a serialised trial::Program.
absl::StatusOr<std::string> EncodeProgram(const CompiledKernel& kernel, const Target& target);

trial::Effort EncodeEffort(const Effort& effort);
absl::StatusOr<PairedTimes> DecodeTimes(const trial::Response& response);

// DescribeMismatch on raw elements.
std::string CompareOutput(DType type, const std::string& actual, const std::string& expected,
                          Tolerance tolerance);
int64_t CountFinite(DType type, const std::string& output);

}  // namespace hone
