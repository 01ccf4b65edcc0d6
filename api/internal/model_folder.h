// A folder with a genai_config.json, as ONNX Runtime GenAI's model builder writes it.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "compiler/language/state.h"

namespace hone::api {

struct ModelFolder {
  std::string configuration;  // These two are paths.
  std::string model;
  language::StateOptions state;
};

// Nothing, if the path is no folder.
absl::StatusOr<std::optional<ModelFolder>> ReadModelFolder(const std::string& path);

// The path itself, unless it is such a folder.
std::string ModelFileOf(const std::string& path);

}  // namespace hone::api
