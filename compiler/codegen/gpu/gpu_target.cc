#include "compiler/codegen/gpu/gpu_target.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "runtime/gpu/driver.h"
#include "support/status.h"

namespace hone::codegen {
namespace {

constexpr auto kPrecisionNames =
    std::to_array<std::string_view>({"float32", "tf32", "float16", "bf16"});

}  // namespace

std::optional<Precision> ParsePrecision(std::string_view name) {
  if (name == "bfloat16") return Precision::kBFloat16;
  const auto* found = std::ranges::find(kPrecisionNames, name);
  if (found == kPrecisionNames.end()) return std::nullopt;
  return static_cast<Precision>(found - kPrecisionNames.begin());
}

absl::StatusOr<Target> MakeGpuTarget(const Gpu& gpu, Architecture host) {
  const bool is_cuda = gpu.api == GpuApi::kCuda;
  const std::string_view precision = kPrecisionNames[static_cast<size_t>(gpu.precision)];
  if (is_cuda && gpu.architecture < runtime::kOldestCudaArchitecture) {
    return UnsupportedError("sm_", gpu.architecture, " is too old; hone needs sm_",
                            runtime::kOldestCudaArchitecture, " or later");
  }
  if (gpu.precision == Precision::kBFloat16) {
    return InvalidError("--precision bf16 is for a CPU; CUDA's tensor cores take tf32 or float16");
  }
  if (gpu.precision != Precision::kFloat32 && !gpu.HasTensorCores()) {
    return InvalidError("--precision ", precision,
                        " needs the tensor cores of --target cuda, sm_80 or later");
  }
  if (gpu.units < 1 || gpu.units > 1 << 16 || gpu.max_threads < 32 || gpu.shared_bytes < 1) {
    return UnsupportedError("the device ", gpu.device,
                            " is too small: hone needs blocks of 32 threads and shared memory");
  }
  Target target{
      .architecture = host,
      .cpu = is_cuda ? absl::StrCat("cuda:sm_", gpu.architecture) : "opencl:" + gpu.device,
      .features = {absl::StrCat("precision=", precision), absl::StrCat("shared=", gpu.shared_bytes),
                   absl::StrCat("threads=", gpu.max_threads), absl::StrCat("units=", gpu.units)},
      .gpu = gpu};
  if (is_cuda && !gpu.device.empty()) target.features.push_back("device=" + gpu.device);
  if (!gpu.has_float64) target.features.emplace_back("float64=no");
  if (host == Architecture::kArm64) target.features.emplace_back("host=aarch64");
  std::ranges::sort(target.features);
  return target;
}

absl::StatusOr<Target> DescribeGpuTarget(std::string_view name,
                                         std::span<const std::string> features) {
  std::map<std::string, std::string> values;
  for (const std::string& feature : features) {
    values.insert(std::pair<std::string, std::string>(absl::StrSplit(feature, '=')));
  }
  const std::optional<Gpu> cuda = GpuOfArchitecture(name);
  Gpu gpu = cuda.value_or(Gpu{.api = GpuApi::kOpenCl});
  gpu.device = cuda ? values["device"] : std::string(absl::StripPrefix(name, "opencl:"));
  gpu.has_float64 = !values.contains("float64");
  const std::optional<Precision> precision = ParsePrecision(values["precision"]);
  if (!precision || (!cuda && !name.starts_with("opencl:")) ||
      !absl::SimpleAtoi(values["shared"], &gpu.shared_bytes) ||
      !absl::SimpleAtoi(values["threads"], &gpu.max_threads) ||
      !absl::SimpleAtoi(values["units"], &gpu.units)) {
    return InvalidError("the features of '", name, "' do not describe a GPU");
  }
  gpu.precision = *precision;
  return MakeGpuTarget(gpu, values.contains("host") ? Architecture::kArm64 : Architecture::kAmd64);
}

std::optional<Gpu> GpuOfArchitecture(std::string_view name) {
  Gpu gpu;
  if (!absl::ConsumePrefix(&name, "cuda:sm_") || !absl::SimpleAtoi(name, &gpu.architecture))
    return std::nullopt;
  // The multiprocessors of the T4, A100, A10, L4 and H100.
  const std::map<int, int> units = {{0, 40}, {80, 108}, {86, 72}, {89, 58}, {90, 132}};
  gpu.units = std::prev(units.upper_bound(std::max(gpu.architecture, 0)))->second;
  return gpu;
}

}  // namespace hone::codegen
