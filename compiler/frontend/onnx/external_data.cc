#include "compiler/frontend/onnx/external_data.h"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <string>
#include <system_error>
#include <utility>

#include "absl/status/statusor.h"
#include "compiler/frontend/model_format.h"
#include "support/files.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

namespace fs = std::filesystem;

// With every symbolic link followed. Empty if there is no such file.
fs::path RealPath(const fs::path& path) {
  std::error_code ignored;
  return fs::canonical(path, ignored);
}

bool IsInside(const fs::path& file, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

}  // namespace

absl::StatusOr<FileContents> ExternalData::Open(const std::string& location) const {
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.empty()) return InvalidError("its external data has no location");
  const auto outside = [&] {
    return InvalidError("its external data '", location,
                        "' lies outside the model's folder; copy it beside the model");
  };
  if (relative.is_absolute() || *relative.begin() == "..") return outside();

  const fs::path parent = fs::path(model_path_).parent_path();
  const fs::path folder = parent.empty() ? "." : parent;
  const fs::path file = RealPath(folder / relative);
  if (file.empty()) {
    return InvalidError("its external data '", (folder / relative).string(),
                        "' is missing; that file must travel with the model");
  }
  // A model hub's cache links both the model and its data into one folder of blobs.
  if (!IsInside(file, RealPath(folder)) && !IsInside(file, RealPath(model_path_).parent_path())) {
    return outside();
  }
  if (std::error_code ignored; !fs::is_regular_file(file, ignored)) {
    return InvalidError("its external data '", location, "' is not a file");
  }
  HONE_ASSIGN_OR_RETURN(FileContents contents, ReadFile(file.string()));
  if (IsGitLfsPointer(contents.bytes)) {
    return InvalidError("its external data '", location,
                        "' is a Git LFS pointer; fetch it with 'git lfs pull'");
  }
  return contents;
}

absl::StatusOr<FileContents> ExternalData::Map(const std::string& location, int64_t offset,
                                               int64_t size) {
  auto found = files_.find(location);
  if (found == files_.end()) {
    HONE_ASSIGN_OR_RETURN(FileContents contents, Open(location));
    found = files_.emplace(location, std::move(contents)).first;
  }
  const auto& [bytes, owner] = found->second;
  const auto available = static_cast<int64_t>(bytes.size());
  if (offset > available || size > available - offset) {
    return InvalidError("it needs ", size, " bytes from offset ", offset, " of '", location,
                        "', which has only ", available, "; is that file truncated?");
  }
  return FileContents{bytes.substr(offset, size), owner};
}

}  // namespace hone::frontend
