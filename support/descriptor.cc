#include "support/descriptor.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace hone {

absl::StatusOr<Descriptor> Descriptor::InMemory(std::string_view bytes) {
  Descriptor file(memfd_create("hone", MFD_CLOEXEC));
  if (!file.is_open() || !file.Write(bytes)) {
    return absl::ErrnoToStatus(errno, "cannot make a file in memory");
  }
  return file;
}

Descriptor::~Descriptor() {
  if (is_open()) close(number_);
}

int64_t Descriptor::size() const {
  struct stat file = {};
  return fstat(number_, &file) == 0 ? file.st_size : 0;
}

std::string Descriptor::Path() const { return absl::StrCat("/proc/self/fd/", number_); }

bool Descriptor::Write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = write(number_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

}  // namespace hone
