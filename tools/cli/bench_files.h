// The files that `hone bench` writes.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/cli/options.h"

namespace hone {

// --history, or else a file in the cache folder, which this creates.
absl::StatusOr<std::string> HistoryPath(const BenchCommand& command);

// A distinct path in `folder` for each model, named after it. Creates the folder.
absl::StatusOr<std::vector<std::string>> LibraryPaths(const BenchCommand& command,
                                                      const std::string& folder);

}  // namespace hone
