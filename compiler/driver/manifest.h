// What a library says of itself, for `hone inspect`. docs/runtime.md has the format.
#pragma once

#include <span>
#include <string>

#include "compiler/codegen/link_model.h"

namespace hone {

// A file that a model was read from. It has no path, so that a copy gives the same library.
struct SourceHash {
  std::string role;
  std::string sha256;
};

std::string WriteManifest(std::span<const ModelImage> images, std::span<const SourceHash> sources);

}  // namespace hone
