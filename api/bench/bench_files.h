// The files that `hone bench` writes.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "api/bench.h"
#include "api/options.h"

namespace hone::api {

// --history, or else a file in the cache folder, which this creates.
absl::StatusOr<std::string> HistoryPath(const BenchOptions& options);

// A distinct path in `folder` for each model, named after it. Creates the folder.
absl::StatusOr<std::vector<std::string>> LibraryPaths(const BenchOptions& options,
                                                      const std::string& folder);

}  // namespace hone::api
