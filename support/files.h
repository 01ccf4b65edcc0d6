// Reading and writing files, with errors that name the file and the cause.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "support/descriptor.h"

namespace hone {

// A file's bytes, mapped read-only. They stay valid while any copy of `owner` lives.
struct FileContents {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

// Also reads pipes. Refuses a folder.
absl::StatusOr<FileContents> ReadFile(const std::string& path);

// Reads a pipe to its end. Errors call it `path`.
absl::StatusOr<FileContents> ReadStream(const Descriptor& file, const std::string& path);

// A file that appears at its path whole, on Commit, or not at all.
class OutputFile {
 public:
  // Fails if `path` could not be written, so call it before long work.
  static absl::StatusOr<OutputFile> Create(const std::string& path, bool executable = false);

  OutputFile(OutputFile&& other) noexcept;
  OutputFile& operator=(OutputFile&& other) noexcept;
  ~OutputFile();

  absl::Status Append(std::string_view bytes);
  absl::Status WriteAt(int64_t offset, std::string_view bytes);
  int64_t size() const;
  absl::Status Commit();

 private:
  struct State;
  explicit OutputFile(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

absl::Status WriteFile(const std::string& path, std::string_view bytes);

}  // namespace hone
