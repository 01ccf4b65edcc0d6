// The files that a command uses.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "api/options.h"
#include "support/files.h"

namespace hone::api {

// The user's. Empty if there is none.
std::filesystem::path CacheFolder();

// DatabasePath, for writing. Creates the default database's folder.
absl::StatusOr<std::string> WritableDatabasePath(const CommonOptions& options);

// Explains that one of TVM's tuning logs cannot serve as a database, if the file is one.
absl::Status RefuseTvmLog(const std::string& path);

struct Destination {
  std::string_view flag;
  std::string path;  // Empty if the flag was not given.
  bool executable = false;
};

struct FileInUse {
  std::string path;
  std::string_view role;
};

// Refuses the model and its external data, the parameters, the database and the `others`.
absl::StatusOr<std::optional<OutputFile>> OpenOutput(const CommonOptions& options,
                                                     const Destination& destination,
                                                     std::vector<FileInUse> others = {});
// The same for -o.
absl::StatusOr<std::optional<OutputFile>> OpenOutput(const CommonOptions& options, bool executable);

// Creates its parents too. It may exist already.
absl::Status CreateFolder(const std::string& path);

}  // namespace hone::api
