// Shared libraries as files: checking one, and loading it.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "support/descriptor.h"

namespace hone::host {

struct ModelFileNotes {
  uint32_t api_version = 0;
  uint16_t machine = 0;       // As in ELF.
  std::string_view manifest;  // Part of the file, or empty if it has none.
};

// Fails unless `bytes` are a whole model. Like the next, it runs none of its code.
absl::StatusOr<ModelFileNotes> ReadModelNotes(std::string_view bytes);

// Whether they are one with this release's API, for this architecture.
absl::Status CheckModelFile(std::string_view bytes);

// A handle for dlsym. It is always to this very file, where dlopen would answer a path that it has
// seen with the code that was there then.
absl::StatusOr<std::shared_ptr<void>> OpenLibrary(const Descriptor& file);

}  // namespace hone::host
