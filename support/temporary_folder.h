#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace hone {

// A private folder that is removed, with its contents, along with this object.
class TemporaryFolder {
 public:
  static absl::StatusOr<TemporaryFolder> Create();

  TemporaryFolder(TemporaryFolder&& other) noexcept;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }

 private:
  explicit TemporaryFolder(std::string path);

  std::string path_;
};

}  // namespace hone
