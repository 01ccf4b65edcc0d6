// The files that a command uses.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "support/files.h"
#include "tools/cli/options.h"

namespace hone {

// --db, or else the user's own in the cache folder. Empty if the user has no such folder.
std::string DatabasePath(const CommonOptions& options);
// The same, for writing. Creates the default database's folder.
absl::StatusOr<std::string> WritableDatabasePath(const CommonOptions& options);

// Opens -o, if it was given. Refuses a file that the command reads; `input` is -i.
absl::StatusOr<std::optional<OutputFile>> OpenOutput(const CommonOptions& options, bool executable,
                                                     const std::string& input = "");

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
