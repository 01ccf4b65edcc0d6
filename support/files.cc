#include "support/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "support/descriptor.h"
#include "support/last_resort.h"
#include "support/status.h"

namespace hone {
namespace {

// A pipe or device has no size to check beforehand, and may never end.
constexpr size_t kMaxStreamBytes = size_t{2} << 30U;
constexpr int kMaxLinks = 40;

absl::Status ReadError(std::string_view path, int error = errno) {
  return absl::ErrnoToStatus(error, absl::StrCat("cannot read ", path));
}

absl::Status WriteError(std::string_view path, int error = errno) {
  return absl::ErrnoToStatus(error, absl::StrCat("cannot write ", path));
}

std::optional<FileContents> Map(const Descriptor& file, size_t size) {
  void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (data == MAP_FAILED) return std::nullopt;
  return FileContents{{static_cast<const char*>(data), size},
                      std::shared_ptr<void>(data, [size](void* start) { munmap(start, size); })};
}

// With its final slash.
std::string FolderOf(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

// The number of one of our own open files, if `path` is /proc/self/fd/N under any name.
std::optional<int> OwnDescriptor(const std::string& path) {
  struct stat folder = {};
  struct stat own = {};
  int number = 0;
  if (absl::SimpleAtoi(path.substr(path.rfind('/') + 1), &number) &&
      stat(FolderOf(path).c_str(), &folder) == 0 && stat("/proc/self/fd", &own) == 0 &&
      folder.st_dev == own.st_dev && folder.st_ino == own.st_ino) {
    return number;
  }
  return std::nullopt;
}

// Unlike realpath, follows a link whose target does not exist yet.
absl::StatusOr<std::string> FollowLinks(const std::string& path) {
  std::string current = path;
  for (int links = 0; links < kMaxLinks; ++links) {
    std::array<char, PATH_MAX> buffer;
    const ssize_t length = readlink(current.c_str(), buffer.data(), buffer.size());
    if (length <= 0 || OwnDescriptor(current)) return current;
    const std::string_view target(buffer.data(), length);
    current = absl::StrCat(target.starts_with('/') ? "" : FolderOf(current), target);
  }
  return WriteError(path, ELOOP);
}

// Calls `create` with unused names beside `path` until it succeeds. Sets errno if it cannot.
template <typename Create>
std::optional<std::string> CreateBeside(const std::string& path, Create create) {
  for (int attempt = 0;; ++attempt) {
    std::string name = absl::StrCat(FolderOf(path), ".hone-", getpid(), "-", attempt);
    if (create(name)) {
      RemoveOnSuddenExit(name);
      return name;
    }
    if (errno != EEXIST) return std::nullopt;
  }
}

}  // namespace

absl::StatusOr<FileContents> ReadStream(const Descriptor& file, const std::string& path) {
  // A file in memory grows without the copies, and the threefold peak, of a string.
  HONE_ASSIGN_OR_RETURN(const Descriptor copy, Descriptor::InMemory(""));
  std::array<char, 1U << 16U> block;
  for (size_t size = 0;;) {
    const ssize_t count = read(file.number(), block.data(), block.size());
    if (count == 0 && size == 0) return FileContents{.bytes = "", .owner = nullptr};
    if (count == 0) {
      if (std::optional<FileContents> contents = Map(copy, size)) return *std::move(contents);
      return ReadError(path);
    }
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return ReadError(path);
    size += count;
    if (size > kMaxStreamBytes) {
      return InvalidError("cannot read ", path, ": it gives over 2 GB; save it to a file first");
    }
    if (!copy.Write({block.data(), static_cast<size_t>(count)})) return ReadError(path);
  }
}

absl::StatusOr<FileContents> ReadFile(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status = {};
  if (!file.is_open() || fstat(file.number(), &status) != 0) return ReadError(path);
  if (S_ISDIR(status.st_mode)) return ReadError(path, EISDIR);
  if (S_ISREG(status.st_mode)) {
    if (std::optional<FileContents> contents = Map(file, status.st_size))
      return *std::move(contents);
  }
  return ReadStream(file, path);
}

// Bytes go to a draft, which has no name if the file system allows, so that not even a killed
// process leaves it behind. Commit renames it, or copies it to a device or pipe.
struct OutputFile::State {
  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (draft_name.empty()) return;
    unlink(draft_name.c_str());
    KeepOnSuddenExit(draft_name);
  }

  absl::Status OpenStream(int number) {
    stream = Descriptor(number);
    if (!stream.is_open()) return WriteError(path);
    if ((fcntl(number, F_GETFL) & O_ACCMODE) == O_RDONLY) return WriteError(path, EBADF);
    HONE_ASSIGN_OR_RETURN(draft, Descriptor::InMemory(""));
    return absl::OkStatus();
  }

  absl::Status OpenDraft(mode_t mode) {
    draft = Descriptor(open(FolderOf(destination).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode));
    if (draft.is_open() && access(draft.Path().c_str(), F_OK) == 0) return absl::OkStatus();
    const auto name = CreateBeside(destination, [&](const std::string& candidate) {
      draft = Descriptor(open(candidate.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode));
      return draft.is_open();
    });
    if (!name) return WriteError(path);
    draft_name = *name;
    return absl::OkStatus();
  }

  absl::Status Open(bool executable) {
    if (path.empty()) return InvalidError("the name of the file to write is empty");
    HONE_ASSIGN_OR_RETURN(destination, FollowLinks(path));
    if (const std::optional<int> number = OwnDescriptor(destination)) {
      return OpenStream(fcntl(*number, F_DUPFD_CLOEXEC, 0));
    }
    struct stat old = {};
    if (stat(destination.c_str(), &old) != 0) {
      return errno == ENOENT ? OpenDraft(executable ? 0777 : 0666) : WriteError(path);
    }
    if (!S_ISREG(old.st_mode)) return OpenStream(open(destination.c_str(), O_WRONLY | O_CLOEXEC));
    if (access(destination.c_str(), W_OK) != 0) return WriteError(path);
    // A replaced file keeps its permissions, where the file system has any.
    const mode_t mode = (old.st_mode & 0777U) | (executable ? (old.st_mode & 0444U) >> 2U : 0);
    HONE_RETURN_IF_ERROR(OpenDraft(mode));
    fchmod(draft.number(), mode);
    return absl::OkStatus();
  }

  absl::Status CopyToStream() const {
    HONE_ASSIGN_OR_RETURN(const FileContents contents, ReadFile(draft.Path()));
    return stream.Write(contents.bytes) ? absl::OkStatus() : WriteError(path);
  }

  absl::Status Rename() {
    if (fdatasync(draft.number()) != 0 && errno != EINVAL) return WriteError(path);
    if (draft_name.empty()) {
      const std::string source = draft.Path();
      const auto name = CreateBeside(destination, [&](const std::string& link) {
        return linkat(AT_FDCWD, source.c_str(), AT_FDCWD, link.c_str(), AT_SYMLINK_FOLLOW) == 0;
      });
      if (!name) return WriteError(path);
      draft_name = *name;
    }
    if (rename(draft_name.c_str(), destination.c_str()) != 0) return WriteError(path);
    KeepOnSuddenExit(std::exchange(draft_name, ""));
    return absl::OkStatus();
  }

  std::string path;         // As the user wrote it.
  std::string destination;  // After links.
  std::string draft_name;
  Descriptor draft;
  Descriptor stream;
  int64_t size = 0;
};

absl::StatusOr<OutputFile> OutputFile::Create(const std::string& path, bool executable) {
  auto state = std::make_unique<State>();
  state->path = path;
  HONE_RETURN_IF_ERROR(state->Open(executable));
  return OutputFile(std::move(state));
}

OutputFile::OutputFile(std::unique_ptr<State> state) : state_(std::move(state)) {}
OutputFile::OutputFile(OutputFile&& other) noexcept = default;
OutputFile& OutputFile::operator=(OutputFile&& other) noexcept = default;
OutputFile::~OutputFile() = default;

absl::Status OutputFile::Append(std::string_view bytes) { return WriteAt(state_->size, bytes); }

absl::Status OutputFile::WriteAt(int64_t offset, std::string_view bytes) {
  if (bytes.empty()) return absl::OkStatus();
  if (lseek(state_->draft.number(), offset, SEEK_SET) < 0 || !state_->draft.Write(bytes)) {
    return WriteError(state_->path);
  }
  state_->size = std::max(state_->size, offset + std::ssize(bytes));
  return absl::OkStatus();
}

int64_t OutputFile::size() const { return state_->size; }

absl::Status OutputFile::Commit() {
  if (!state_->draft.is_open()) return BugError(state_->path, " was committed twice");
  absl::Status status = state_->stream.is_open() ? state_->CopyToStream() : state_->Rename();
  state_->draft = Descriptor();
  state_->stream = Descriptor();
  return status;
}

absl::Status WriteFile(const std::string& path, std::string_view bytes) {
  HONE_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path));
  HONE_RETURN_IF_ERROR(file.Append(bytes));
  return file.Commit();
}

}  // namespace hone
