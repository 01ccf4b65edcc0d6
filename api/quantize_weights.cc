#include "api/quantize_weights.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "api/internal/model_folder.h"
#include "api/internal/model_source.h"
#include "api/internal/paths.h"
#include "compiler/frontend/load_model.h"
#include "support/status.h"

namespace hone::api {
namespace {

// The configuration, the tokeniser and whatever else lies beside the model.
absl::Status CopyCompanions(const QuantizeOptions& options, std::vector<std::string> left_out) {
  left_out.push_back(ModelFileOf(options.model));
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(options.model, error)) {
    const auto is_it = [&](const std::string& path) {
      return std::filesystem::equivalent(path, entry, error);
    };
    if (!IsRegularFile(entry.path()) || std::ranges::any_of(left_out, is_it)) continue;
    HONE_ASSIGN_OR_RETURN(const FileContents file, ReadFile(entry.path()));
    HONE_RETURN_IF_ERROR(WriteFile(options.output / entry.path().filename(), file.bytes));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<quantize::NarrowedLayers> QuantizeWeights(const QuantizeOptions& options) {
  if (options.weight_bits != 4 && options.weight_bits != 8)
    return InvalidError("weights have 4 or 8 bits, not ", options.weight_bits);
  HONE_ASSIGN_OR_RETURN(const std::optional<ModelFolder> folder, ReadModelFolder(options.model));
  const std::string source = folder ? folder->model : options.model;
  std::filesystem::path path = options.output;
  if (folder) {
    path /= std::filesystem::path(source).lexically_relative(options.model);
    HONE_RETURN_IF_ERROR(CreateFolder(path.parent_path()));
  } else if (!NamesOnnxFile(options.output)) {
    return InvalidError("--weights writes ONNX; give -o a name that ends in .onnx");
  }
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> model,
                        OpenOutput(options, {.flag = "-o", .path = path}));
  const std::vector<std::string> external =
      IsRegularFile(source) ? frontend::ExternalDataFiles(source) : std::vector<std::string>();
  const std::string data_path = external.empty() ? "" : path.string() + ".data";
  HONE_ASSIGN_OR_RETURN(std::optional<OutputFile> data,
                        OpenOutput(options, {.flag = "-o", .path = data_path}));
  if (!model) return InvalidError("name the model to write with -o");
  HONE_ASSIGN_OR_RETURN(quantize::NarrowedLayers layers,
                        quantize::NarrowWeights(source, {options.weight_bits, options.keep_float},
                                                {&*model, data ? &*data : nullptr,
                                                 path.filename().string() + ".data"}));
  if (folder) HONE_RETURN_IF_ERROR(CopyCompanions(options, external));
  if (data) HONE_RETURN_IF_ERROR(data->Commit());
  HONE_RETURN_IF_ERROR(model->Commit());
  return layers;
}

}  // namespace hone::api
