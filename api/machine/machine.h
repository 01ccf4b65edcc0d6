// Where a command's code runs: on this machine, or on the devices that --device names.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "api/options.h"
#include "autotuner/measure/machine_limits.h"
#include "compiler/frontend/arrays/npz.h"
#include "compiler/target/target.h"
#include "host/loaded_model.h"
#include "rpc/worker/device.h"

namespace hone::api {

inline constexpr std::string_view kEmulatedWarning =
    "the device is emulated, so its timings are no performance figures";

struct ModelRun {
  std::vector<frontend::NamedArray> outputs;  // They may borrow the model's memory.
  host::RunTimes times;
};

// A compiled library that is ready to run.
class RunnableModel {
 public:
  virtual ~RunnableModel() = default;

  virtual const host::ModelDescription& description() const = 0;
  virtual int threads() const = 0;
  // `inputs` are in the model's order.
  virtual absl::StatusOr<ModelRun> Run(std::span<const Array> inputs,
                                       const host::RunPlan& plan) = 0;

  // For later runs, by their places in the description.
  void SetOptionalInputs(std::map<size_t, Array> arrays) { optional_inputs_ = std::move(arrays); }

 protected:
  const std::map<size_t, Array>& optional_inputs() const { return optional_inputs_; }

 private:
  std::map<size_t, Array> optional_inputs_;
};

class Machine {
 public:
  virtual ~Machine() = default;

  // As ResolveTarget, with this machine as "host" and its threads as the default.
  virtual absl::StatusOr<Target> ChooseCpu(std::string_view name, int threads) const = 0;
  virtual absl::Status CheckCpuCanRun(const Target& target) const = 0;
  virtual std::string processor() const = 0;
  virtual int64_t cpus() const = 0;
  // If so, its timings say nothing of any processor.
  virtual bool is_emulated() const { return false; }

  // For the tuner.
  virtual rpc::Device& device() = 0;
  // As LoadedModel::Load. The model borrows this machine.
  virtual absl::StatusOr<std::unique_ptr<RunnableModel>> Load(const std::string& path,
                                                              int threads) = 0;
  virtual absl::StatusOr<autotuner::MachineLimits> Limits(const Target& target) = 0;
};

absl::StatusOr<std::unique_ptr<Machine>> OpenMachine(const CommonOptions& options);
absl::StatusOr<std::unique_ptr<Machine>> ConnectToDevices(const CommonOptions& options);

// --credentials, or else $HONE_CREDENTIALS.
std::string CredentialsFolder(const CommonOptions& options);

}  // namespace hone::api
