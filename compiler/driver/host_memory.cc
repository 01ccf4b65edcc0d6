#include "compiler/driver/host_memory.h"

#include <unistd.h>

#include "absl/strings/str_cat.h"

namespace hone::driver {

absl::Status CheckFitsInMemory(int64_t bytes) {
  const int64_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  if (bytes <= memory) return absl::OkStatus();
  constexpr int64_t kMebibyte = int64_t{1} << 20U;
  return absl::ResourceExhaustedError(absl::StrCat(
      "needs ", bytes / kMebibyte, " MiB, and this machine has ", memory / kMebibyte, " MiB"));
}

}  // namespace hone::driver
