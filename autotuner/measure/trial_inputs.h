// The data on which a kernel is timed and checked.
#pragma once

#include <cstdint>

#include "compiler/tensor/workload.h"
#include "rpc/worker/trial.pb.h"

namespace hone::autotuner {

enum class DataRange : uint8_t { kSigned, kPositive };

// In each, booleans are 0 or 1.
enum class IntegerDraw : uint8_t {
  kPlain,  // An index covers its axis, and any other integer is 0 or 1, as a mask must be.
  kWhole,  // The whole range of each type, which shows faults in signs, overflow and saturation.
  // The whole range of narrow types, with wide ones and float constants small enough that what is
  // requantised does not all saturate. An index may also count from the end.
  kScaled,
};

// The workload's arguments. Constants are scaled so that the sums that they enter stay near 1,
// where activations neither saturate nor hide an error.
trial::Buffers DescribeBuffers(const Workload& workload, DataRange range,
                               IntegerDraw draw = IntegerDraw::kPlain);

}  // namespace hone::autotuner
