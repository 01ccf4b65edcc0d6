// Machine descriptions, as plain data.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hone {

enum class Architecture : uint8_t { kAmd64, kArm64 };

// The name of any emulated processor, so that its records never serve a real one.
inline constexpr const char* kEmulatedCpu = "aarch64-emulated";

enum class GpuApi : uint8_t { kCuda, kOpenCl };

// What the operands of a matrix product may be rounded to. Its sums are always float32.
enum class Precision : uint8_t { kFloat32, kTf32, kFloat16 };

struct Gpu {
  GpuApi api = GpuApi::kCuda;
  std::string device;               // Its name. Empty for any device of the architecture.
  int architecture = 0;             // CUDA's compute capability: 80 for 8.0.
  int units = 1;                    // Multiprocessors.
  int max_threads = 1024;           // In a block.
  int64_t shared_bytes = 48 << 10;  // For a block.
  bool has_float64 = true;
  Precision precision = Precision::kFloat32;

  bool HasTensorCores() const { return architecture >= 80; }
};

// Whether a target's name is "cuda" or "opencl", with or without a suffix such as ":sm_80".
constexpr bool NamesGpu(std::string_view name) {
  const std::string_view api = name.substr(0, name.find(':'));
  return api == "cuda" || api == "opencl";
}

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

  // With one, `cpu` and `features` spell it out for records, and `architecture` is its host's.
  std::optional<Gpu> gpu;

  // The relative error that a float32 output may have.
  double Tolerance() const { return gpu && gpu->precision != Precision::kFloat32 ? 1e-2 : 1e-4; }
};

}  // namespace hone
