// What a device allows a launch, checked before anything is compiled.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "compiler/loop/kernel.h"
#include "compiler/target/target.h"

namespace hone::loop {

inline constexpr int64_t kRegistersOfAUnit = 64 << 10;
inline constexpr int64_t kRegistersOfAThread = 255;

// The most words of register buffers that a thread holds at once. Addresses come on top.
int64_t LiveRegisters(const Kernel& kernel, const Phase& phase);

absl::Status CheckLimits(const Kernel& kernel, const Gpu& gpu);

}  // namespace hone::loop
