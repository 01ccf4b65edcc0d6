#include "api/internal/running.h"

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <optional>

#include "absl/strings/str_cat.h"
#include "api/internal/library.h"
#include "api/internal/paths.h"
#include "host/library_file.h"
#include "support/status.h"
#include "support/temporary_folder.h"

namespace hone::api {

absl::StatusOr<std::unique_ptr<RunnableModel>> CompileAndLoad(const CommonOptions& options,
                                                              const driver::Network& network,
                                                              Machine& machine,
                                                              const Target& target,
                                                              const NetworkSchedules& schedules) {
  HONE_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  const std::string path = folder.path() + "/model.so";
  HONE_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path, /*executable=*/true));
  HONE_ASSIGN_OR_RETURN(const CompileResult compiled,
                        WriteLibrary(options, network, target, schedules, file));
  HONE_ASSIGN_OR_RETURN(std::unique_ptr<RunnableModel> model, machine.Load(path, options.threads));
  options.listener->Note(absl::StrCat("compiled ", DescribeOrigins(compiled)));
  return model;
}

absl::StatusOr<std::vector<codegen::ModelTensor>> ToTensors(
    std::span<const host::TensorDescription> descriptions) {
  std::vector<codegen::ModelTensor> tensors;
  for (const auto& [name, api_type, shape, size_names] : descriptions) {
    const std::optional<DType> type = codegen::FromApiType(api_type);
    if (!type) return UnsupportedError("'", name, "' has a type that this hone does not know");
    tensors.push_back({.name = name, .type = *type, .shape = shape, .size_names = size_names});
  }
  return tensors;
}

absl::StatusOr<driver::TestingNotes> TestingNotesOf(const std::string& library) {
  HONE_ASSIGN_OR_RETURN(const FileContents file, ReadFile(library));
  const absl::StatusOr<host::ModelFileNotes> notes = host::ReadModelNotes(file.bytes);
  absl::StatusOr<driver::TestingNotes> testing =
      notes.ok() ? driver::ReadTestingNotes(notes->manifest) : notes.status();
  return testing.ok() ? testing : At(library, testing.status());
}

Latency SummarizeLatency(std::vector<double> seconds) {
  const auto runs = static_cast<int>(seconds.size());
  std::ranges::sort(seconds);
  return Latency{.runs = runs,
                 .median_seconds = std::midpoint(seconds[(runs - 1) / 2], seconds[runs / 2]),
                 .min_seconds = seconds.front(),
                 .max_seconds = seconds.back()};
}

}  // namespace hone::api
