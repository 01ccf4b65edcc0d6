// Runs and times a trial's program on a GPU.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "rpc/worker/trial.pb.h"
#include "runtime/gpu/driver.h"

namespace hone::rpc {

absl::Status ServeListGpus(const trial::ListGpus& request, trial::Response& response);

absl::Status ServeOpenGpu(const trial::GpuCode& device);

// It has its own copy of each argument on the device.
class GpuKernel {
 public:
  static absl::StatusOr<std::unique_ptr<GpuKernel>> Load(const trial::Program& program);

  // `arguments` are the host's, in the program's order. The outputs among them get the results.
  absl::Status Run(std::span<void* const> arguments);
  // The seconds of one call, by the device's clock. Only the first reads `arguments`.
  absl::StatusOr<double> Time(std::span<void* const> arguments);

 private:
  absl::Status Start(const trial::Program& program);
  absl::Status Upload(std::span<void* const> arguments);
  absl::Status Record(int calls);
  absl::Status Check(HoneStatus status) const;

  trial::Program program_;
  // Released from the last to the first.
  std::shared_ptr<void> module_;
  std::vector<std::shared_ptr<void>> buffers_;
  std::shared_ptr<runtime::GpuStream> stream_;
  int timed_calls_ = 0;  // That are recorded.
  HoneError error_ = {};
};

}  // namespace hone::rpc
