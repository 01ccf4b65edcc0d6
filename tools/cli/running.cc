#include "tools/cli/running.h"

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <optional>

#include "absl/strings/str_cat.h"
#include "support/status.h"
#include "tools/cli/console.h"
#include "tools/cli/library.h"
#include "tools/cli/paths.h"
#include "tools/cli/results.h"

namespace hone {

absl::StatusOr<LoadedModel> CompileAndLoad(const CommonOptions& options, const Network& network,
                                           const Target& target,
                                           const NetworkSchedules& schedules) {
  HONE_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  const std::string path = folder.path() + "/model.so";
  HONE_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path, /*executable=*/true));
  HONE_ASSIGN_OR_RETURN(const CompileResult compiled,
                        WriteLibrary(options, network, target, schedules, file));
  HONE_ASSIGN_OR_RETURN(LoadedModel model, LoadedModel::Load(path, options.threads));
  PrintNote(absl::StrCat("compiled ", DescribeOrigins(compiled)));
  return model;
}

absl::StatusOr<std::vector<ModelTensor>> ToTensors(
    std::span<const TensorDescription> descriptions) {
  std::vector<ModelTensor> tensors;
  for (const auto& [name, api_type, shape] : descriptions) {
    const std::optional<DType> type = FromApiType(api_type);
    if (!type) return UnsupportedError("'", name, "' has a type that this hone does not know");
    tensors.push_back({.name = name, .type = *type, .shape = shape});
  }
  return tensors;
}

absl::Status SetInputs(LoadedModel& model, std::span<const Array> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    HONE_RETURN_IF_ERROR(model.SetInput(model.description().inputs[i], inputs[i].data()));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<NamedArray>> OutputsOf(const LoadedModel& model) {
  HONE_ASSIGN_OR_RETURN(const std::vector<ModelTensor> tensors,
                        ToTensors(model.description().outputs));
  std::vector<NamedArray> outputs;
  for (const auto& [name, type, shape] : tensors) {
    const std::byte* data = model.Output(outputs.size()).data();
    outputs.push_back({.name = name, .array = Array(type, shape, data, /*owner=*/nullptr)});
  }
  return outputs;
}

absl::StatusOr<Latency> MeasureLatency(LoadedModel& model, int runs) {
  HONE_ASSIGN_OR_RETURN(std::vector<double> seconds, model.Time(runs));
  std::ranges::sort(seconds);
  return Latency{.runs = runs,
                 .median_seconds = std::midpoint(seconds[(runs - 1) / 2], seconds[runs / 2]),
                 .min_seconds = seconds.front(),
                 .max_seconds = seconds.back()};
}

}  // namespace hone
