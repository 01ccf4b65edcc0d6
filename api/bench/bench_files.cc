#include "api/bench/bench_files.h"

#include <algorithm>
#include <filesystem>
#include <string_view>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "api/internal/paths.h"
#include "support/status.h"

namespace hone::api {
namespace {

namespace fs = std::filesystem;

absl::Status CreateFolder(const fs::path& folder, std::string_view flag) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (!error) return absl::OkStatus();
  return InvalidError("cannot create ", folder.string(), ": ", error.message(),
                      "; name another place with ", flag);
}

}  // namespace

absl::StatusOr<std::string> HistoryPath(const BenchOptions& options) {
  if (!options.history.empty()) return options.history;
  const fs::path cache = fs::path(DatabasePath({})).parent_path();
  if (cache.empty()) return InvalidError("HOME is not set; name a file with --history");
  HONE_RETURN_IF_ERROR(CreateFolder(cache, "--history"));
  return (cache / "bench.db").string();
}

absl::StatusOr<std::vector<std::string>> LibraryPaths(const BenchOptions& options,
                                                      const std::string& folder) {
  HONE_RETURN_IF_ERROR(CreateFolder(folder, "--libraries"));
  std::vector<std::string> paths;
  for (const std::string& model : options.models) {
    const std::string stem = folder / fs::path(absl::StripPrefix(model, "zoo:")).stem();
    std::string path = stem + ".so";
    for (int copy = 2; std::ranges::count(paths, path) > 0; ++copy) {
      path = absl::StrCat(stem, "-", copy, ".so");
    }
    if (std::error_code error; fs::equivalent(path, options.history, error)) {
      return InvalidError("cannot write ", path,
                          ": it is the history; give --history another name");
    }
    paths.push_back(path);
  }
  return paths;
}

}  // namespace hone::api
