#pragma once

#include <atomic>
#include <cstddef>

#include "runtime/gpu/gpu_model.h"
#include "runtime/hone.h"

struct HoneModel {
  std::byte* copied_weights = nullptr;  // Null if they are read from the library's own mapping.
  hone::runtime::GpuModel* gpu = nullptr;
  std::atomic<HonePool*> default_pool = nullptr;  // Made when first needed.
};
