#include "api/internal/compile_cache.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "api/internal/model_folder.h"
#include "api/internal/model_source.h"
#include "api/internal/paths.h"
#include "support/files.h"
#include "support/sha256.h"
#include "support/status.h"

namespace hone::api {
namespace {

namespace fs = std::filesystem;

constexpr uintmax_t kMostBytes = uintmax_t{8} << 30U;

constexpr std::string_view kKernelsExtension = ".kernels";

fs::path ReportPath(fs::path library) { return library.replace_extension(".json"); }

// The file whose time says when an entry was last used.
fs::path StampOf(const fs::path& entry) {
  return entry.extension() == kKernelsExtension ? entry : ReportPath(entry);
}

// Changes when hone is built or installed again.
Json ProgramStamp() {
  struct stat status = {};
  if (stat("/proc/self/exe", &status) != 0) return {};
  return {status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

Json Describe(std::span<const frontend::NamedShape> shapes) {
  Json list = Json::array();
  for (const frontend::NamedShape& named : shapes)
    list.push_back({Sha256(named.name), named.shape});
  return list;
}

// All that goes into a library but the model's files.
absl::StatusOr<Json> Settings(const CompileOptions& options,
                              std::span<const TargetRecords> targets) {
  HONE_ASSIGN_OR_RETURN(const std::string database, targets.front().database->Fingerprint());
  Json parts =
      Json::array({ProgramStamp(), database, options.model.starts_with("zoo:") ? options.model : "",
                   options.entry, options.random_params, Describe(options.input_shapes)});
  for (const std::string& pair : options.state) parts.push_back(Sha256(pair));
  for (const auto& shapes : options.typical_shapes) parts.push_back(Describe(shapes));

  for (const TargetRecords& records : targets) {
    const Target& target = records.target;
    parts.push_back({target.cpu, target.features, target.threads, target.l1_bytes, target.l2_bytes,
                     target.l3_bytes, target.L3Caches(), target.MemoryNodes()});
  }
  return parts;
}

bool IsEntry(const fs::path& path) {
  const std::string stem = path.stem();
  return (path.extension() == ".so" || path.extension() == kKernelsExtension) &&
         stem.size() == Sha256("").size() && std::ranges::all_of(stem, absl::ascii_isxdigit);
}

// Other processes may be at it too, so failures are no matter.
void Trim(const fs::path& newest) {
  std::error_code ignored;
  std::vector<std::pair<fs::file_time_type, fs::path>> entries;
  for (const fs::directory_entry& file : fs::directory_iterator(newest.parent_path(), ignored)) {
    if (IsEntry(file.path()) && file.path() != newest)
      entries.emplace_back(fs::last_write_time(StampOf(file.path()), ignored), file.path());
  }
  std::ranges::sort(entries, std::greater());
  uintmax_t bytes = fs::file_size(newest, ignored);
  for (const auto& [used, library] : entries) {
    const uintmax_t size = fs::file_size(library, ignored);
    if (ignored) continue;
    bytes += size;
    if (bytes <= kMostBytes) continue;
    fs::remove(ReportPath(library), ignored);
    fs::remove(library, ignored);
  }
}

}  // namespace

absl::StatusOr<CacheEntry> CacheEntry::For(const CompileOptions& options,
                                           std::span<const TargetRecords> targets) {
  for (const std::string& path : {ModelFileOf(options.model), options.params, options.database}) {
    if (std::error_code error; fs::exists(path, error) && !IsRegularFile(path))
      return InvalidError(path, ": the cache knows only ordinary files; write a library with -o");
  }
  fs::path folder = options.cache_folder;
  if (folder.empty()) {
    if (CacheFolder().empty())
      return InvalidError("HOME is not set; name a folder for the cache with --cache-folder");
    folder = CacheFolder() / "hone" / "compiled";
  }
  HONE_RETURN_IF_ERROR(CreateFolder(folder));
  HONE_ASSIGN_OR_RETURN(Json parts, Settings(options, targets));
  const std::string family = Sha256(Dump(parts) + options.family);
  for (const auto& [role, sha256] : HashSources(options)) parts.push_back({role, sha256});
  std::error_code ignored;
  folder = fs::absolute(folder, ignored);
  return CacheEntry(folder / (Sha256(Dump(parts)) + ".so"),
                    (folder / family).replace_extension(kKernelsExtension));
}

std::string CacheEntry::FindKernels() const {
  const absl::StatusOr<FileContents> file = ReadFile(kernels_);
  std::error_code ignored;
  fs::last_write_time(kernels_, fs::file_time_type::clock::now(), ignored);
  return file.ok() ? std::string(file->bytes) : "";
}

absl::Status CacheEntry::StoreKernels(std::string_view bytes) const {
  return WriteFile(kernels_, bytes);
}

std::optional<Json> CacheEntry::Find() const {
  const absl::StatusOr<FileContents> file = ReadFile(ReportPath(library_));
  if (!file.ok()) return std::nullopt;
  Json report = Json::parse(file->bytes, nullptr, /*allow_exceptions=*/false);
  std::error_code ignored;
  if (!report.is_object() || report["library_bytes"] != fs::file_size(library_, ignored))
    return std::nullopt;
  fs::last_write_time(ReportPath(library_), fs::file_time_type::clock::now(), ignored);
  return report;
}

absl::Status CacheEntry::Store(const Json& report) const {
  HONE_RETURN_IF_ERROR(WriteFile(ReportPath(library_), Dump(report)));
  Trim(library_);
  return absl::OkStatus();
}

}  // namespace hone::api
