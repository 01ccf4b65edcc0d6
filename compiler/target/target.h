// Machine descriptions, as plain data.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hone {

enum class Architecture : uint8_t { kAmd64, kArm64 };

// The name of any emulated processor, so that its records never serve a real one.
inline constexpr const char* kEmulatedCpu = "aarch64-emulated";

struct Target {
  Architecture architecture = Architecture::kAmd64;
  std::string cpu;                    // LLVM's name, such as "znver3" or "x86-64-v3".
  std::vector<std::string> features;  // LLVM's names of the instruction sets used, sorted.
  int threads = 1;

  int vector_bytes = 16;
  int vector_registers = 16;
  int64_t l1_bytes = 32 << 10;  // For each core.
  int64_t l2_bytes = 512 << 10;
  int64_t l3_bytes = 8 << 20;  // Shared.
};

}  // namespace hone
