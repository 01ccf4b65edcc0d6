#include "api/internal/paths.h"

#include <cstdlib>
#include <filesystem>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "api/internal/model_folder.h"
#include "autotuner/database/frozen.h"
#include "compiler/frontend/load_model.h"
#include "support/last_resort.h"
#include "support/status.h"
#include "support/text_lines.h"

namespace hone::api {
namespace {

namespace fs = std::filesystem;

// The file need not exist.
fs::path Resolve(const std::string& path) {
  std::error_code error;
  return fs::weakly_canonical(fs::absolute(path, error), error);
}

bool AreSameFile(const std::string& a, const std::string& b) {
  std::error_code error;
  const fs::path resolved = Resolve(a);
  return fs::equivalent(a, b, error) || (!resolved.empty() && resolved == Resolve(b));
}

}  // namespace

// As the XDG base directory specification says, which has relative paths ignored.
fs::path CacheFolder() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && cache[0] == '/') {
    return cache;
  }
  const char* home = std::getenv("HOME");
  return home == nullptr || home[0] == '\0' ? fs::path() : fs::path(home) / ".cache";
}

std::string DatabasePath(const CommonOptions& options) {
  if (!options.database.empty()) return options.database;
  const fs::path cache = CacheFolder();
  return cache.empty() ? "" : (cache / "hone" / "records.db").string();
}

absl::Status RefuseTvmLog(const std::string& path) {
  if (std::error_code error; !fs::is_regular_file(path, error)) return absl::OkStatus();
  const absl::StatusOr<FileContents> file = ReadFile(path);
  const std::string_view start =
      file.ok() ? absl::StripLeadingAsciiWhitespace(absl::StripPrefix(file->bytes, kByteOrderMark))
                : "";
  // AutoTVM's, the auto-scheduler's, and MetaSchedule's.
  for (const std::string_view opening : {"{\"input\"", "{\"i\"", "[0,[[", "[0, [["}) {
    if (!start.starts_with(opening)) continue;
    return InvalidError(
        path,
        ": this is a tuning log of TVM's. Its schedules are for TVM's kernels, and cannot "
        "apply to hone's; leave it out, or make records with 'hone tune'");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> WritableDatabasePath(const CommonOptions& options) {
  HONE_RETURN_IF_ERROR(RefuseTvmLog(options.database));
  if (autotuner::IsFrozenFile(options.database)) {
    return InvalidError(options.database,
                        ": frozen schedules cannot take records; name a database with --db, and "
                        "then run 'hone db freeze' again");
  }
  if (!options.database.empty()) return options.database;
  const fs::path path = DatabasePath(options);
  if (path.empty()) return InvalidError("HOME is not set; name a file for the records with --db");
  if (const absl::Status status = CreateFolder(path.parent_path()); !status.ok()) {
    return InvalidError(status.message(), "; name a file for the records with --db");
  }
  return path.string();
}

absl::StatusOr<std::optional<OutputFile>> OpenOutput(const CommonOptions& options,
                                                     const Destination& destination,
                                                     std::vector<FileInUse> others) {
  if (destination.path.empty()) return std::nullopt;
  const std::string database = DatabasePath(options);
  std::vector<FileInUse> files = std::move(others);
  const std::string model = ModelFileOf(options.model);
  if (const auto folder = ReadModelFolder(options.model).value_or(std::nullopt))
    files.push_back({folder->configuration, "the model's configuration"});
  files.insert(files.end(), {{model, "the model"},
                             {options.params, "the file of parameters"},
                             {database, "the database"},
                             {database.empty() ? "" : database + "-wal", "the database's log"}});
  // Finding these costs a pass over the model, and would drain a pipe.
  if (std::error_code error;
      fs::exists(destination.path, error) && fs::is_regular_file(model, error)) {
    for (std::string& path : frontend::ExternalDataFiles(model)) {
      files.push_back({std::move(path), "the model's external data"});
    }
  }
  for (const auto& [path, role] : files) {
    if (!path.empty() && AreSameFile(destination.path, path)) {
      return InvalidError("cannot write ", destination.path, ": it is ", role, "; give ",
                          destination.flag, " another name");
    }
  }
  return OutputFile::Create(destination.path, destination.executable);
}

absl::StatusOr<std::optional<OutputFile>> OpenOutput(const CommonOptions& options,
                                                     bool executable) {
  return OpenOutput(options, {.flag = "-o", .path = options.output, .executable = executable});
}

absl::Status CreateFolder(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  return error ? InvalidError("cannot create ", path, ": ", error.message()) : absl::OkStatus();
}

}  // namespace hone::api
