// Machine descriptions, as plain data.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

namespace hone {

inline constexpr int64_t kCacheLineBytes = 64;

enum class Architecture : uint8_t { kAmd64, kArm64 };

// The name of any emulated processor, so that its records never serve a real one.
inline constexpr const char* kEmulatedCpu = "aarch64-emulated";

enum class GpuApi : uint8_t { kCuda, kOpenCl };

// What the operands of a matrix product may be rounded to. Its sums are float32, but for
// float16 on a CPU.
enum class Precision : uint8_t { kFloat32, kTf32, kFloat16, kBFloat16 };

// A CPU's precision is among its features, so that records keep it apart.
inline constexpr std::string_view kBFloat16Feature = "precision=bf16";
inline constexpr std::string_view kFloat16Feature = "precision=float16";
// SVE with vectors of exactly 256 bits. Unlike the other features, it is not LLVM's name.
inline constexpr std::string_view kWideSveFeature = "sve256";

// What one core does in a cycle, on whole vectors. The defaults suit most recent ones.
struct Pipelines {
  double multiplies = 2;
  double loads = 2;
  double instructions = 4;
};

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
  bool CopiesAsynchronously() const { return architecture >= 80; }
  // What a kernel may ask for beyond `shared_bytes`. Every GPU since sm_80 has this much.
  int64_t MostSharedBytes() const {
    return architecture >= 80 && shared_bytes >= 48 << 10 ? 99 << 10 : shared_bytes;
  }
};

// Whether a target's name is "cuda" or "opencl", with or without a suffix such as ":sm_80".
constexpr bool NamesGpu(std::string_view name) {
  const std::string_view api = name.substr(0, name.find(':'));
  return api == "cuda" || api == "opencl";
}

// Whether a target's name is "c", with or without options such as "-mcpu=cortex-m4".
constexpr bool NamesC(std::string_view name) { return name == "c" || name.starts_with("c -"); }

constexpr bool NamesVerilog(std::string_view name) { return name == "verilog"; }

// Such a target has fixed sizes and little memory.
constexpr bool NamesEmbedded(std::string_view name) { return NamesC(name) || NamesVerilog(name); }

struct Target {
  Architecture architecture = Architecture::kAmd64;
  std::string cpu;                    // LLVM's name, such as "znver3" or "x86-64-v3".
  std::vector<std::string> features;  // LLVM's names of the instruction sets used, sorted.
  int threads = 1;

  int vector_bytes = 16;
  int vector_registers = 16;
  Pipelines pipelines = {};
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
  bool HasAny(std::string_view spaced) const {
    return std::ranges::any_of(std::views::split(spaced, ' '),
                               [&](const auto& name) { return Has({name.begin(), name.end()}); });
  }
  // Whether a multiplication can take one lane of a register as an operand, as NEON's can.
  bool MultipliesByLanes() const {
    return architecture == Architecture::kArm64 && vector_bytes == 16;
  }
  // The features that name instructions.
  std::vector<std::string> InstructionSets() const {
    std::vector<std::string> sets = features;
    std::erase_if(sets, [](const std::string& name) { return name.starts_with("precision="); });
    return sets;
  }
  Precision precision() const {
    if (gpu) return gpu->precision;
    if (Has(kFloat16Feature)) return Precision::kFloat16;
    return Has(kBFloat16Feature) ? Precision::kBFloat16 : Precision::kFloat32;
  }

  // The relative error that a float32 output may have.
  double Tolerance() const {
    // bfloat16 has three bits fewer than the others, and a CPU also sums in float16.
    if (precision() == Precision::kBFloat16 || Has(kFloat16Feature)) return 4e-2;
    return precision() == Precision::kFloat32 ? 1e-4 : 1e-2;
  }
};

}  // namespace hone
