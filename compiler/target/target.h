// Machine descriptions, as plain data.
#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hone {

inline constexpr int64_t kCacheLineBytes = 64;

enum class Architecture : uint8_t { kAmd64, kArm64 };

// The name of any emulated processor, so that its records never serve a real one.
inline constexpr const char* kEmulatedCpu = "aarch64-emulated";

enum class GpuApi : uint8_t { kCuda, kOpenCl };

// What the operands of a matrix product may be rounded to. Its sums are always float32.
enum class Precision : uint8_t { kFloat32, kTf32, kFloat16, kBFloat16 };

// A CPU's precision is among its features, so that records keep it apart.
inline constexpr std::string_view kBFloat16Feature = "precision=bf16";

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

// Whether a target's name is "c", with or without options such as "-mcpu=cortex-m4".
constexpr bool NamesC(std::string_view name) { return name == "c" || name.starts_with("c -"); }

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
  // 0 if all share one.
  int cores_for_each_l3 = 0;
  int cores_for_each_node = 0;  // Of memory.

  // With one, `cpu` and `features` spell it out for records, and `architecture` is its host's.
  std::optional<Gpu> gpu;

  // How many of each the threads fill.
  int L3Caches() const { return cores_for_each_l3 > 0 ? (threads - 1) / cores_for_each_l3 + 1 : 1; }
  int MemoryNodes() const {
    return cores_for_each_node > 0 ? (threads - 1) / cores_for_each_node + 1 : 1;
  }

  bool Has(std::string_view feature) const { return std::ranges::count(features, feature) != 0; }
  // The features that name instructions.
  std::vector<std::string> InstructionSets() const {
    std::vector<std::string> sets;
    std::ranges::remove_copy(features, std::back_inserter(sets), kBFloat16Feature);
    return sets;
  }
  Precision precision() const {
    if (gpu) return gpu->precision;
    return Has(kBFloat16Feature) ? Precision::kBFloat16 : Precision::kFloat32;
  }

  // The relative error that a float32 output may have.
  double Tolerance() const {
    if (precision() == Precision::kBFloat16)
      return 4e-2;  // It has three bits fewer than the others.
    return precision() == Precision::kFloat32 ? 1e-4 : 1e-2;
  }
};

}  // namespace hone
