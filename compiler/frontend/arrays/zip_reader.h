// Reads a zip archive that is in memory.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "support/files.h"

namespace hone::frontend {

class ZipReader {
 public:
  static absl::StatusOr<ZipReader> Open(const FileContents& file);

  // Of the entries, folders too, by number.
  const std::vector<std::string>& names() const { return names_; }

  // The entry's bytes, aligned for any element. They are the file's own where they can be.
  absl::StatusOr<FileContents> Read(size_t number);

 private:
  struct Archive;

  std::shared_ptr<Archive> archive_;
  FileContents file_;
  std::vector<std::string> names_;
  uint64_t budget_ = 0;  // How many more bytes the archive may unpack to.
};

}  // namespace hone::frontend
