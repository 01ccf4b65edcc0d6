#include "tools/cli/paths.h"

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "support/status.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

// As the XDG base directory specification says, which has relative paths ignored.
fs::path CacheFolder() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && cache[0] == '/') {
    return cache;
  }
  const char* home = std::getenv("HOME");
  return home == nullptr || home[0] == '\0' ? fs::path() : fs::path(home) / ".cache";
}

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

std::string DatabasePath(const CommonOptions& options) {
  if (!options.database.empty()) return options.database;
  const fs::path cache = CacheFolder();
  return cache.empty() ? "" : (cache / "hone" / "records.db").string();
}

absl::StatusOr<std::string> WritableDatabasePath(const CommonOptions& options) {
  if (!options.database.empty()) return options.database;
  const fs::path path = DatabasePath(options);
  if (path.empty()) return InvalidError("HOME is not set; name a file for the records with --db");
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error) {
    return InvalidError("cannot create ", path.parent_path().string(), ": ", error.message(),
                        "; name a file for the records with --db");
  }
  return path.string();
}

absl::StatusOr<std::optional<OutputFile>> OpenOutput(const CommonOptions& options, bool executable,
                                                     const std::string& input) {
  if (options.output.empty()) return std::nullopt;
  const std::string database = DatabasePath(options);
  const std::vector<std::pair<std::string, std::string_view>> files_in_use = {
      {options.model, "the model"},
      {options.params, "the file of parameters"},
      {input, "the file of inputs"},
      {database, "the database"},
      {database.empty() ? "" : database + "-wal", "the database's log"}};
  for (const auto& [path, role] : files_in_use) {
    if (!path.empty() && AreSameFile(options.output, path)) {
      return InvalidError("cannot write ", options.output, ": it is ", role,
                          "; give -o another name");
    }
  }
  return OutputFile::Create(options.output, executable);
}

absl::StatusOr<TemporaryFolder> TemporaryFolder::Create() {
  std::error_code error;
  const fs::path parent = fs::temp_directory_path(error);
  std::string path = (error ? "/tmp" : parent) / "hone-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) {
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot create ", path));
  }
  return TemporaryFolder(std::move(path));
}

TemporaryFolder::TemporaryFolder(std::string path) : path_(std::move(path)) {}

TemporaryFolder::TemporaryFolder(TemporaryFolder&& other) noexcept
    : path_(std::exchange(other.path_, "")) {}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  if (!path_.empty()) fs::remove_all(path_, ignored);
}

}  // namespace hone
