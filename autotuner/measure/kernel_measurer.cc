#include "autotuner/measure/kernel_measurer.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "autotuner/measure/messages.h"
#include "autotuner/measure/trial_inputs.h"
#include "compiler/codegen/resolve_target.h"
#include "compiler/driver/compile_kernel.h"
#include "compiler/schedule/first_guess.h"
#include "compiler/schedule/lower.h"
#include "compiler/tensor/canonicalize.h"
#include "compiler/tensor/tolerance.h"
#include "rpc/worker/trial.pb.h"
#include "support/status.h"

namespace hone::autotuner {
namespace {

// OpenCL compiles on the device, as part of a request.
constexpr double kOpenClBuildSeconds = 20;
// Below these rates, in operations and bytes a second, a kernel counts as hung.
constexpr double kSlowestCandidate = 1e9;
constexpr double kSlowestDefinition = 2e7;

class KernelMeasurer final : public Measurer {
 public:
  KernelMeasurer(const Workload& workload, Target target, rpc::Device& device,
                 const MeasureOptions& options)
      : workload_(workload),
        target_(std::move(target)),
        cpu_(codegen::CpuBeside(target_)),
        device_(device),
        options_(options),
        buffers_(Buffers(DataRange::kSigned)),
        work_(CountFlops(workload)) {
    for (const trial::Input& input : buffers_.inputs()) work_ += static_cast<double>(input.bytes());
    for (const int64_t bytes : buffers_.output_bytes()) work_ += static_cast<double>(bytes);
  }

  absl::StatusOr<Program> Build(const schedule::Trace& trace) const override {
    HONE_ASSIGN_OR_RETURN(std::string code, Compile(workload_, trace, target_));
    return Program{.trace = trace, .code = std::move(code)};
  }

  absl::StatusOr<PairedTimes> Time(const Program& candidate, const Program& incumbent,
                                   const Effort& effort) override {
    trial::Request request;
    trial::TimeKernels& timing = *request.mutable_time_kernels();
    *timing.mutable_buffers() = buffers_;
    timing.set_candidate(candidate.code);
    timing.set_incumbent(incumbent.code);
    *timing.mutable_effort() = EncodeEffort(effort);
    const double allowance = effort.seconds + 2 * (effort.pairs + 1) * work_ / kSlowestCandidate;
    HONE_ASSIGN_OR_RETURN(const trial::Response response, Call(request, allowance));
    return DecodeTimes(response);
  }

  absl::Status Check(const Program& program) override {
    if (samples_.empty()) {
      absl::Status status = RunDefinition();
      if (absl::IsCancelled(status) || absl::IsFailedPrecondition(status)) return status;
      if (!status.ok()) {
        return absl::UnavailableError(absl::StrCat("its definition failed: ", status.message()));
      }
    }
    HONE_ASSIGN_OR_RETURN(const schedule::LoweredWorkload lowered,
                          schedule::Lower(workload_, program.trace));
    // Successive winners mostly pack their weights alike.
    if (const Workload prepare = Canonicalize(lowered.prepare);
        ToString(prepare) != prepare_text_) {
      prepare_code_.clear();
      prepare_text_.clear();
      if (!prepare.Outputs().empty()) {
        HONE_ASSIGN_OR_RETURN(prepare_code_,
                              Compile(prepare, schedule::QuickSchedule(prepare, cpu_), cpu_));
      }
      prepare_text_ = ToString(prepare);
    }
    for (const Sample& sample : samples_) HONE_RETURN_IF_ERROR(CheckOn(sample, program));
    return absl::OkStatus();
  }

 private:
  // Inputs, and the definition's results for them.
  struct Sample {
    trial::Buffers buffers;
    std::vector<std::string> expected;
  };

  absl::Status CheckOn(const Sample& sample, const Program& program) {
    HONE_ASSIGN_OR_RETURN(const std::vector<std::string> actual,
                          Run(sample.buffers, program.code, prepare_code_));
    const std::vector<int> outputs = workload_.Outputs();
    // A GPU contracts other products than the CPU that ran the definition.
    const Tolerance tolerance = target_.gpu ? KernelTolerance(workload_, target_.Tolerance())
                                            : ScheduleTolerance(workload_, target_.Tolerance());
    for (size_t i = 0; i < outputs.size(); ++i) {
      const std::string mismatch = CompareOutput(workload_.tensors[outputs[i]].type, actual[i],
                                                 sample.expected[i], tolerance);
      if (!mismatch.empty()) return absl::DataLossError(absl::StrCat("output ", i, ": ", mismatch));
    }
    return absl::OkStatus();
  }

  trial::Buffers Buffers(DataRange range, IntegerDraw draw = IntegerDraw::kPlain) const {
    trial::Buffers buffers = DescribeBuffers(workload_, range, draw);
    buffers.set_weights_in_l3(options_.weights_in_l3);
    buffers.set_l2_bytes(target_.l2_bytes);
    return buffers;
  }

  static absl::StatusOr<std::string> Compile(const Workload& workload, const schedule::Trace& trace,
                                             const Target& target) {
    HONE_ASSIGN_OR_RETURN(const driver::CompiledKernel kernel,
                          driver::CompileKernel(workload, trace, target));
    return EncodeProgram(kernel, target);
  }

  absl::StatusOr<trial::Response> Call(trial::Request& request, double allowance) {
    request.set_threads(target_.threads);
    if (target_.gpu) *request.mutable_gpu() = EncodeGpu(*target_.gpu);
    if (target_.gpu && target_.gpu->api == GpuApi::kOpenCl) allowance += kOpenClBuildSeconds;
    return device_.Call(request, options_.timeout_seconds + allowance, {});
  }

  absl::StatusOr<std::vector<std::string>> Run(const trial::Buffers& buffers,
                                               const std::string& code,
                                               const std::string& prepare) {
    trial::Request request;
    *request.mutable_run_kernel()->mutable_buffers() = buffers;
    request.mutable_run_kernel()->set_program(code);
    request.mutable_run_kernel()->set_prepare(prepare);
    HONE_ASSIGN_OR_RETURN(const trial::Response response,
                          Call(request, work_ / kSlowestDefinition));
    if (response.outputs_size() != buffers.output_bytes_size()) {
      return absl::AbortedError("the device's outputs are malformed");
    }
    return std::vector(response.outputs().begin(), response.outputs().end());
  }

  // The floating-point elements that are NaN or infinite, and so would agree with wrong results.
  // Gaps in a strided output stay poisoned, and are not counted.
  int64_t CountBlindSpots(const std::vector<std::string>& results) const {
    int64_t count = 0;
    for (size_t i = 0; const int id : workload_.Outputs()) {
      const Tensor& tensor = workload_.tensors[id];
      const std::string& result = results[i++];
      if (!IsFloat(tensor.type)) continue;
      int64_t elements = 1;
      for (const Expr& extent : tensor.shape) elements *= EvaluateExtent(extent);
      count += elements - CountFinite(tensor.type, result);
    }
    return count;
  }

  absl::Status RunDefinition() {
    HONE_ASSIGN_OR_RETURN(const std::string code, Compile(workload_, schedule::Trace(), cpu_));
    const auto draw = [&](DataRange range, IntegerDraw integers) -> absl::StatusOr<Sample> {
      Sample sample = {.buffers = Buffers(range, integers)};
      HONE_ASSIGN_OR_RETURN(sample.expected, Run(sample.buffers, code, ""));
      return sample;
    };
    DataRange range = DataRange::kSigned;
    std::vector<Sample> samples;
    HONE_ASSIGN_OR_RETURN(samples.emplace_back(), draw(range, IntegerDraw::kPlain));
    if (const int64_t blind = CountBlindSpots(samples[0].expected); blind > 0) {
      // Such as the root or the logarithm of an input.
      HONE_ASSIGN_OR_RETURN(Sample positive, draw(DataRange::kPositive, IntegerDraw::kPlain));
      if (CountBlindSpots(positive.expected) < blind) {
        range = DataRange::kPositive;
        samples[0] = std::move(positive);
      }
    }
    const auto takes_integers = [&](int id) { return IsInteger(workload_.tensors[id].type); };
    for (const IntegerDraw integers : {IntegerDraw::kWhole, IntegerDraw::kScaled}) {
      if (std::ranges::none_of(workload_.Inputs(), takes_integers)) break;
      HONE_ASSIGN_OR_RETURN(Sample sample, draw(range, integers));
      // Where floats overflow depends on the order of their sums.
      if (CountBlindSpots(sample.expected) <= CountBlindSpots(samples[0].expected))
        samples.push_back(std::move(sample));
    }
    buffers_ = samples[0].buffers;
    samples_ = std::move(samples);
    return absl::OkStatus();
  }

  const Workload& workload_;
  Target target_;
  Target cpu_;  // Runs the definition, and prepares weights.
  rpc::Device& device_;
  MeasureOptions options_;
  trial::Buffers buffers_;
  double work_;  // Operations and bytes.
  std::vector<Sample> samples_;
  // The last workload that prepared weights, and its code.
  std::string prepare_text_;
  std::string prepare_code_;
};

}  // namespace

// Activations, other programs and other virtual machines take the rest of the cache. To assume
// wrongly that weights are cold costs a few prefetches; the opposite mistake costs far more.
bool WeightsStayInL3(std::span<const Array> weights, const Target& target) {
  int64_t bytes = 0;
  for (const Array& constant : weights) bytes += constant.byte_size();
  return bytes <= target.l3_bytes * target.L3Caches() / 4;
}

std::unique_ptr<Measurer> MakeKernelMeasurer(const Workload& workload, const Target& target,
                                             rpc::Device& device, const MeasureOptions& options) {
  return std::make_unique<KernelMeasurer>(workload, target, device, options);
}

}  // namespace hone::autotuner
