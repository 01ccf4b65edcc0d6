#include "autotuner/device_judge.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "autotuner/database/recorded_schedules.h"
#include "autotuner/measure/messages.h"
#include "compiler/driver/pipeline.h"
#include "runtime/runner/trial.pb.h"
#include "support/descriptor.h"
#include "support/files.h"
#include "support/status.h"

namespace hone {
namespace {

constexpr size_t kPieceBytes = 4 << 20;
constexpr double kSendAndLoadBytesPerSecond = 3e8;
constexpr double kTolerance = 2e-4;  // Each side may err by half of it.
constexpr double kTimeoutSeconds = 120;
constexpr double kSlowestFlopRate = 1e9;

class DeviceJudge final : public NetworkJudge {
 public:
  DeviceJudge(const KernelGraph& network, const Target& target, Database& database, Device& device)
      : network_(network), target_(target), database_(database), device_(device) {}

  absl::StatusOr<double> Prepare() override {
    const auto start = std::chrono::steady_clock::now();
    HONE_ASSIGN_OR_RETURN(untuned_, Compile(/*tuned=*/false));
    const std::chrono::duration<double> compiling = std::chrono::steady_clock::now() - start;
    // Tuned kernels tend to be the larger ones.
    return 1.25 * compiling.count() +
           2 * static_cast<double>(untuned_.bytes.size()) / kSendAndLoadBytesPerSecond;
  }

  absl::StatusOr<NetworkComparison> Compare(const Effort& effort) override {
    HONE_RETURN_IF_ERROR(SendModels());
    trial::Request request;
    *request.mutable_time_models()->mutable_effort() = EncodeEffort(effort);
    double flops = 0;
    for (const WorkloadCall& call : network_.calls) {
      flops += CountFlops(network_.workloads[call.workload]);
    }
    HONE_ASSIGN_OR_RETURN(
        const trial::Response response,
        Call(request, effort.seconds + 4 * (effort.pairs + 1) * flops / kSlowestFlopRate));

    NetworkComparison comparison;
    HONE_ASSIGN_OR_RETURN(comparison.times, DecodeTimes(response));
    const int count = static_cast<int>(network_.outputs.size());
    if (response.outputs_size() != 2 * count) {
      return absl::AbortedError("the device's outputs are malformed");
    }
    for (int i = 0; i < count && comparison.mismatch.empty(); ++i) {
      const std::string mismatch = CompareOutput(network_.outputs[i].type, response.outputs(i),
                                                 response.outputs(count + i), kTolerance);
      if (!mismatch.empty()) comparison.mismatch = absl::StrCat("output ", i, ": ", mismatch);
    }
    return comparison;
  }

 private:
  // In memory, so that a tuner that is killed leaves no file behind.
  absl::StatusOr<FileContents> Compile(bool tuned) {
    HONE_ASSIGN_OR_RETURN(const RecordedSchedules schedules,
                          RecordedSchedules::LoadSide(database_, network_, target_, tuned));
    HONE_ASSIGN_OR_RETURN(const Descriptor memory, Descriptor::InMemory(""));
    HONE_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(memory.Path()));
    HONE_RETURN_IF_ERROR(
        CompileNetwork(network_, NumberedPortNames(network_), target_, schedules, file).status());
    HONE_RETURN_IF_ERROR(file.Commit());
    return ReadFile(memory.Path());
  }

  absl::Status SendModels() {
    HONE_ASSIGN_OR_RETURN(const FileContents tuned, Compile(/*tuned=*/true));
    const size_t size = std::max(tuned.bytes.size(), untuned_.bytes.size());
    for (size_t offset = 0; offset < size; offset += kPieceBytes) {
      const auto piece = [&](std::string_view bytes) {
        return bytes.substr(std::min(offset, bytes.size()), kPieceBytes);
      };
      trial::Request request;
      request.mutable_append_models()->set_candidate(piece(tuned.bytes));
      request.mutable_append_models()->set_incumbent(piece(untuned_.bytes));
      HONE_RETURN_IF_ERROR(Call(request, 0).status());
    }
    untuned_ = {};
    return absl::OkStatus();
  }

  absl::StatusOr<trial::Response> Call(trial::Request& request, double allowance) {
    request.set_threads(target_.threads);
    return device_.Call(request, kTimeoutSeconds + allowance);
  }

  const KernelGraph& network_;
  const Target& target_;
  Database& database_;
  Device& device_;
  FileContents untuned_;
};

}  // namespace

std::unique_ptr<NetworkJudge> MakeDeviceJudge(const KernelGraph& network, const Target& target,
                                              Database& database, Device& device) {
  return std::make_unique<DeviceJudge>(network, target, database, device);
}

}  // namespace hone
