// The ELF note that marks a compiled model, so that it can be recognised without running its code.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/hone.h"

namespace hone::runtime {

struct ModelNote {
  uint32_t owner_bytes = 5;
  uint32_t content_bytes = 4;
  uint32_t type = 1;
  std::array<char, 8> owner = {"hone"};
  uint32_t api_version = HONE_API_VERSION;
};

}  // namespace hone::runtime
