// Object files to a shared library or a bundle, with lld in this process.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace hone::codegen {

// The bytes of a library for KernelLibrary::Load, which exports the objects' phase functions.
// Thread-safe.
absl::StatusOr<std::string> LinkKernels(std::span<const std::string> objects);

// The bytes of a model's library, but for its weights, which WriteModel adds. One of the objects
// must define the runtime's program. Thread-safe.
absl::StatusOr<std::string> LinkWithRuntime(std::span<const std::string> objects);

// The same for WriteBundle.
absl::StatusOr<std::string> LinkBundle(std::span<const std::string> objects, std::string_view name);

}  // namespace hone::codegen
