#include "autotuner/device_judge.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "autotuner/database/recorded_schedules.h"
#include "autotuner/measure/messages.h"
#include "compiler/driver/pipeline.h"
#include "compiler/tensor/tolerance.h"
#include "rpc/worker/trial.pb.h"
#include "support/descriptor.h"
#include "support/files.h"
#include "support/status.h"

namespace hone::autotuner {
namespace {

constexpr double kSendAndLoadBytesPerSecond = 3e8;
constexpr double kTimeoutSeconds = 120;
constexpr double kSlowestFlopRate = 1e9;

// Each library is compared with the next.
constexpr size_t kSubstituted = 0;
constexpr size_t kTuned = 1;
constexpr size_t kUntuned = 2;

class DeviceJudge final : public NetworkJudge {
 public:
  DeviceJudge(const passes::KernelGraph& network, const Target& target, Database& database,
              rpc::Device& device)
      : network_(network), target_(target), database_(database), device_(device) {}

  absl::StatusOr<double> Prepare() override {
    const auto start = std::chrono::steady_clock::now();
    HONE_ASSIGN_OR_RETURN(libraries_[kUntuned], Compile(/*tuned=*/false));
    const std::chrono::duration<double> compiling = std::chrono::steady_clock::now() - start;
    // Tuned kernels tend to be the larger ones.
    return 1.25 * compiling.count() +
           2 * static_cast<double>(libraries_[kUntuned].size()) / kSendAndLoadBytesPerSecond;
  }

  absl::StatusOr<NetworkComparison> Compare(const Effort& effort) override {
    libraries_[kSubstituted] = {};
    HONE_RETURN_IF_ERROR(BuildTuned());
    return Time(std::span(libraries_).subspan(kTuned), effort, /*by_kernel=*/false);
  }

  absl::StatusOr<NetworkComparison> TrySubstitutes(const Substitutes& substitutes,
                                                   const Effort& effort) override {
    HONE_RETURN_IF_ERROR(BuildTuned());
    libraries_[kSubstituted] = {};
    HONE_ASSIGN_OR_RETURN(libraries_[kSubstituted], Compile(/*tuned=*/true, substitutes));
    return Time(std::span(libraries_).first(2), effort, /*by_kernel=*/true);
  }

  void KeepSubstitutes() override {
    libraries_[kTuned] = std::exchange(libraries_[kSubstituted], {});
  }

 private:
  absl::Status BuildTuned() {
    if (libraries_[kTuned].is_open()) return absl::OkStatus();
    HONE_ASSIGN_OR_RETURN(libraries_[kTuned], Compile(/*tuned=*/true));
    return absl::OkStatus();
  }

  // Takes the candidate's library and the incumbent's.
  absl::StatusOr<NetworkComparison> Time(std::span<const Descriptor> pair, const Effort& effort,
                                         bool by_kernel) {
    trial::Request request;
    request.set_threads(target_.threads);
    *request.mutable_time_models()->mutable_effort() = EncodeEffort(effort);
    request.mutable_time_models()->set_by_kernel(by_kernel);
    for (size_t i = 0; i < network_.inputs.size(); ++i) {
      const Shape shape = network_.control ? network_.control->typical_shapes[0][i]
                                           : network_.inputs[i].shape.values();
      request.mutable_time_models()->add_inputs()->mutable_shape()->Add(shape.begin(), shape.end());
    }
    double flops = 0;
    for (const passes::WorkloadCall& call : network_.calls) {
      flops += CountFlops(network_.workloads[call.workload]);
    }
    HONE_ASSIGN_OR_RETURN(const trial::Response response,
                          CallOnValidInputs(std::move(request), pair,
                                            kTimeoutSeconds + effort.seconds +
                                                4 * (effort.pairs + 1) * flops / kSlowestFlopRate));

    NetworkComparison comparison;
    HONE_ASSIGN_OR_RETURN(comparison.times, DecodeTimes(response));
    for (size_t i = 0; by_kernel && i < network_.workloads.size(); ++i) {
      const auto found = std::ranges::find(response.kernel_times(), driver::KernelName(i),
                                           &trial::KernelTimes::name);
      // A kernel in a branch that was not taken has no time.
      if (found == response.kernel_times().end()) continue;
      if (absl::StatusOr<PairedTimes> times = DecodeTimes(*found); times.ok())
        comparison.workloads[i] = *std::move(times);
    }
    const int count = static_cast<int>(network_.outputs.size());
    if (response.outputs_size() != 2 * count) {
      return absl::AbortedError("the device's outputs are malformed");
    }
    for (int i = 0; i < count && comparison.mismatch.empty(); ++i) {
      // Each side may err by the tolerance.
      Tolerance tolerance = OutputTolerance(network_.outputs[i].lineage, target_.Tolerance());
      if (!tolerance.is_quantized) tolerance.relative *= 2;
      const std::string mismatch = CompareOutput(network_.outputs[i].type, response.outputs(i),
                                                 response.outputs(count + i), tolerance);
      if (!mismatch.empty()) comparison.mismatch = absl::StrCat("output ", i, ": ", mismatch);
    }
    return comparison;
  }

  // An index that the model computes from its inputs may be valid only if they are all 0, or all 1.
  absl::StatusOr<trial::Response> CallOnValidInputs(trial::Request request,
                                                    std::span<const Descriptor> pair,
                                                    double timeout_seconds) {
    if (target_.gpu) *request.mutable_gpu() = EncodeGpu(*target_.gpu);
    const auto call = [&](const IntegerRange& allowed) {
      request.mutable_time_models()->clear_integers();
      for (const passes::Port& input : network_.inputs)
        *request.mutable_time_models()->add_integers() = EncodeRange(input.seeds.Within(allowed));
      return device_.Call(request, timeout_seconds, pair);
    };
    absl::StatusOr<trial::Response> response = call(IntegerRange::OfType(64, /*is_signed=*/true));
    for (const int64_t value : {0, 1}) {
      if (absl::IsInvalidArgument(response.status())) response = call({value, value});
    }
    return response;
  }

  // In memory, so that a tuner that is killed leaves no file behind.
  absl::StatusOr<Descriptor> Compile(bool tuned, const Substitutes& substitutes = {}) {
    HONE_ASSIGN_OR_RETURN(RecordedSchedules schedules,
                          RecordedSchedules::LoadSide(database_, network_, target_, tuned));
    for (const auto& [workload, trace] : substitutes)
      schedules.Substitute(network_.workloads[workload], trace);
    HONE_ASSIGN_OR_RETURN(Descriptor memory, Descriptor::InMemory(""));
    HONE_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(memory.Path()));
    HONE_RETURN_IF_ERROR(driver::CompileNetwork(network_, driver::NumberedPortNames(network_),
                                                target_, schedules, file)
                             .status());
    HONE_RETURN_IF_ERROR(file.Commit());
    return memory;
  }

  const passes::KernelGraph& network_;
  const Target& target_;
  Database& database_;
  rpc::Device& device_;
  std::array<Descriptor, 3> libraries_;
};

}  // namespace

std::unique_ptr<NetworkJudge> MakeDeviceJudge(const passes::KernelGraph& network,
                                              const Target& target, Database& database,
                                              rpc::Device& device) {
  return std::make_unique<DeviceJudge>(network, target, database, device);
}

}  // namespace hone::autotuner
