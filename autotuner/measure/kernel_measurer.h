#pragma once

#include <memory>
#include <span>

#include "autotuner/measure/measurer.h"
#include "compiler/target/target.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/workload.h"
#include "rpc/worker/device.h"

namespace hone::autotuner {

struct MeasureOptions {
  // Whether the whole network's weights stay in L3 from one run to the next.
  bool weights_in_l3 = false;
  // A kernel has hung after this long, plus an allowance that grows with the workload.
  double timeout_seconds = 5;
};

// For MeasureOptions, given all of a network's weights.
bool WeightsStayInL3(std::span<const Array> weights, const Target& target);

// Compiles here, and runs on `device`. Symbols take their typical values. Borrows the workload and
// the device.
std::unique_ptr<Measurer> MakeKernelMeasurer(const Workload& workload, const Target& target,
                                             rpc::Device& device, const MeasureOptions& options);

}  // namespace hone::autotuner
