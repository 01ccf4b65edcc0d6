// The ELF notes that mark and describe a compiled model, so that neither needs its code to run.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/hone.h"

namespace hone::runtime {

inline constexpr uint32_t kApiVersionNote = 1;
inline constexpr uint32_t kManifestNote = 2;  // JSON.
inline constexpr uint32_t kSharedPoolsNote = 3;

struct ModelNote {
  uint32_t owner_bytes = 5;
  uint32_t content_bytes = 4;
  uint32_t type = kApiVersionNote;
  std::array<char, 8> owner = {"hone"};
  uint32_t api_version = HONE_API_VERSION;
};

}  // namespace hone::runtime
