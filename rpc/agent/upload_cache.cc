#include "rpc/agent/upload_cache.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "support/files.h"
#include "support/sha256.h"
#include "support/status.h"

namespace hone::rpc {
namespace {

constexpr size_t kMostFiles = 64;  // Each keeps a descriptor open.

}  // namespace

absl::StatusOr<Descriptor> UploadCache::CreateFile() const {
  std::string path = folder_ + "/hone-upload-XXXXXX";
  Descriptor file(mkostemp(path.data(), O_CLOEXEC));
  if (!file.is_open()) return absl::ErrnoToStatus(errno, "cannot keep uploads in " + folder_);
  unlink(path.c_str());
  return file;
}

absl::StatusOr<Descriptor> UploadCache::Fetch(
    const std::string& sha256, int64_t bytes,
    absl::FunctionRef<absl::Status(const Descriptor&)> fill) {
  if (const auto found = std::ranges::find(entries_, sha256, &Entry::sha256);
      found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
  } else {
    while (!entries_.empty() && (used_ + bytes > capacity_ || entries_.size() == kMostFiles)) {
      used_ -= entries_.back().bytes;
      entries_.pop_back();
    }
    HONE_ASSIGN_OR_RETURN(Descriptor file, CreateFile());
    HONE_RETURN_IF_ERROR(fill(file));
    HONE_ASSIGN_OR_RETURN(const FileContents contents, ReadFile(file.Path()));
    if (Sha256(contents.bytes) != sha256) return InvalidError("an upload does not have its hash");
    entries_.push_front({sha256, bytes, std::move(file)});
    used_ += bytes;
  }
  Descriptor copy(open(entries_.front().file.Path().c_str(), O_RDONLY | O_CLOEXEC));
  if (!copy.is_open()) return absl::ErrnoToStatus(errno, "cannot open an upload");
  return copy;
}

}  // namespace hone::rpc
