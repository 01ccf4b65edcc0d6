// The files beside an ONNX model that hold its weights.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "support/files.h"

namespace hone::frontend {

class ExternalData {
 public:
  explicit ExternalData(std::string model_path) : model_path_(std::move(model_path)) {}

  // Maps `size` bytes from `offset` of the file at `location`, which is relative to the model's
  // folder and may not leave it.
  absl::StatusOr<FileContents> Map(const std::string& location, int64_t offset, int64_t size);

 private:
  absl::StatusOr<FileContents> Open(const std::string& location) const;

  std::string model_path_;
  absl::flat_hash_map<std::string, FileContents> files_;
};

}  // namespace hone::frontend
