#include "api/internal/model_folder.h"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "support/files.h"
#include "support/json.h"
#include "support/status.h"

namespace hone::api {
namespace {

// Throws Json::exception.
absl::Status ReadConfiguration(const Json& model, const std::filesystem::path& folder,
                               ModelFolder& read) {
  const Json& decoder = model.at("decoder");
  const auto file =
      std::filesystem::path(decoder.at("filename").get<std::string>()).lexically_normal();
  if (file.is_absolute() || file.empty() || *file.begin() == "..")
    return InvalidError("the decoder's file must lie in the folder");
  read.model = folder / file;
  read.state.context_length = std::max<int64_t>(model.value("context_length", int64_t{0}), 0);
  // "past_key_names" goes with "present_key_names", and so on. %d stands for the layer.
  const Json& outputs = decoder.at("outputs");
  for (const auto& [role, input] : decoder.at("inputs").items()) {
    const std::string partner = absl::StrReplaceAll(role, {{"past", "present"}});
    if (!role.starts_with("past") || !outputs.contains(partner)) continue;
    read.state.pairs.push_back(absl::StrReplaceAll(
        absl::StrCat(outputs.at(partner).get<std::string>(), "=", input.get<std::string>()),
        {{"%d", "*"}}));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::optional<ModelFolder>> ReadModelFolder(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored)) return std::nullopt;
  ModelFolder folder = {.configuration = std::filesystem::path(path) / "genai_config.json"};
  if (!std::filesystem::exists(folder.configuration, ignored))
    return InvalidError(path, " is a directory with no genai_config.json; name the model's file");
  HONE_ASSIGN_OR_RETURN(const FileContents file, ReadFile(folder.configuration));
  try {
    HONE_RETURN_IF_ERROR(At(folder.configuration,
                            ReadConfiguration(Json::parse(file.bytes).at("model"), path, folder)));
  } catch (const Json::exception& fault) {
    return InvalidError(folder.configuration, ": ", fault.what());
  }
  return folder;
}

std::string ModelFileOf(const std::string& path) {
  const auto folder = ReadModelFolder(path).value_or(std::nullopt);
  return folder ? folder->model : path;
}

}  // namespace hone::api
