// Shared libraries as files: checking one, and loading it.
#pragma once

#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "support/descriptor.h"

namespace hone {

// Whether `bytes` are a whole model with this release's API. Runs none of its code.
absl::Status CheckModelFile(std::string_view bytes);

// A handle for dlsym. It is always to this very file, where dlopen would answer a path that it has
// seen with the code that was there then.
absl::StatusOr<std::shared_ptr<void>> OpenLibrary(const Descriptor& file);

}  // namespace hone
