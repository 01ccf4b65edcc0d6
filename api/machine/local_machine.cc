#include <unistd.h>

#include <cstddef>
#include <utility>

#include "api/internal/running.h"
#include "api/machine/machine.h"
#include "compiler/codegen/resolve_target.h"
#include "host/this_machine.h"
#include "rpc/worker/worker_process.h"
#include "support/status.h"

namespace hone::api {
namespace {

class LocalModel final : public RunnableModel {
 public:
  explicit LocalModel(host::LoadedModel model) : model_(std::move(model)) {}

  const host::ModelDescription& description() const override { return model_.description(); }
  int threads() const override { return model_.threads(); }

  absl::StatusOr<ModelRun> Run(std::span<const Array> inputs, const host::RunPlan& plan) override {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const host::TensorDescription& input = description().inputs[i];
      HONE_RETURN_IF_ERROR(
          model_.SetInput({input.name, input.type, inputs[i].shape()}, inputs[i].data()));
    }
    for (const auto& [number, array] : optional_inputs())
      HONE_RETURN_IF_ERROR(model_.SetInput(description().optional_inputs[number], array.data()));
    ModelRun run;
    HONE_ASSIGN_OR_RETURN(run.times, model_.Run(plan));
    HONE_ASSIGN_OR_RETURN(const std::vector<codegen::ModelTensor> tensors,
                          ToTensors(description().outputs));
    for (size_t i = 0; i < tensors.size(); ++i) {
      run.outputs.push_back({.name = tensors[i].name,
                             .array = Array(tensors[i].type, model_.DescribeOutput(i).shape,
                                            model_.Output(i).data(), /*owner=*/nullptr)});
    }
    return run;
  }

 private:
  host::LoadedModel model_;
};

class LocalMachine final : public Machine {
 public:
  absl::StatusOr<Target> ChooseCpu(std::string_view name, int threads) const override {
    return codegen::ResolveTarget(name, threads);
  }
  absl::Status CheckCpuCanRun(const Target& target) const override {
    return codegen::CheckHostCanRun(target);
  }
  std::string processor() const override { return host::ProcessorName(); }
  int64_t cpus() const override { return sysconf(_SC_NPROCESSORS_ONLN); }
  rpc::Device& device() override { return worker_; }

  absl::StatusOr<std::unique_ptr<RunnableModel>> Load(const std::string& path,
                                                      int threads) override {
    HONE_ASSIGN_OR_RETURN(host::LoadedModel model, host::LoadedModel::Load(path, threads));
    return std::make_unique<LocalModel>(std::move(model));
  }

  absl::StatusOr<autotuner::MachineLimits> Limits(const Target& target) override {
    return target.gpu ? autotuner::MeasureLimits(target, worker_)
                      : autotuner::MeasureLimits(target);
  }

 private:
  rpc::WorkerProcess worker_{rpc::OwnWorkerCommand()};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Machine>> OpenMachine(const CommonOptions& options) {
  if (options.devices.empty()) return std::make_unique<LocalMachine>();
  return ConnectToDevices(options);
}

}  // namespace hone::api
