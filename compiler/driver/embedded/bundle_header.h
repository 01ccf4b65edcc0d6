// The C header that goes with WriteBundle's object file.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "compiler/codegen/link/model.h"

namespace hone::driver {

std::string BundleHeader(std::span<const codegen::ModelImage> images, std::string_view name);

}  // namespace hone::driver
