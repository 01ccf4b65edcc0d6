// What this machine can do at best: the two roofs of a roofline.
#pragma once

#include "absl/status/statusor.h"
#include "compiler/target/target.h"
#include "rpc/worker/device.h"

namespace hone::autotuner {

// For all of a target's threads together.
struct MachineLimits {
  double flops_per_second = 0;  // In float32. A multiply-add counts as two.
  double bytes_per_second = 0;  // Read from main memory.

  bool IsKnown() const { return flops_per_second > 0; }
  // The least time for this much arithmetic and traffic, if they overlap perfectly.
  double RooflineSeconds(double flops, double bytes) const;
};

// Generates probes with `target`'s instructions, runs them on its threads, and keeps the best of
// several runs. Takes a few tenths of a second, and up to 256 MiB.
absl::StatusOr<MachineLimits> MeasureLimits(const Target& target);
// The same on a device that can run `target`.
absl::StatusOr<MachineLimits> MeasureLimits(const Target& target, rpc::Device& device);

}  // namespace hone::autotuner
