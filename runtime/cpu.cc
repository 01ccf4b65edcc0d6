#include "runtime/cpu.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

#include "runtime/error.h"

namespace hone::runtime {
namespace {

#if defined(__x86_64__)

using enum CpuFeature::Register;

constexpr uint32_t kExtended = 0x80000001;
constexpr uint32_t kYmm = 0x06;
constexpr uint32_t kZmm = 0xe6;
constexpr uint32_t kTiles = 0x60000;

constexpr auto kFeatures = std::to_array<CpuFeature>({
    {"amx-bf16", 7, 0, kEdx, 22, kTiles}, {"amx-int8", 7, 0, kEdx, 25, kTiles},
    {"amx-tile", 7, 0, kEdx, 24, kTiles}, {"avx", 1, 0, kEcx, 28, kYmm},
    {"avx2", 7, 0, kEbx, 5, kYmm},        {"avx512bf16", 7, 1, kEax, 5, kZmm},
    {"avx512bw", 7, 0, kEbx, 30, kZmm},   {"avx512cd", 7, 0, kEbx, 28, kZmm},
    {"avx512dq", 7, 0, kEbx, 17, kZmm},   {"avx512f", 7, 0, kEbx, 16, kZmm},
    {"avx512fp16", 7, 0, kEdx, 23, kZmm}, {"avx512vbmi", 7, 0, kEcx, 1, kZmm},
    {"avx512vl", 7, 0, kEbx, 31, kZmm},   {"avx512vnni", 7, 0, kEcx, 11, kZmm},
    {"avxvnni", 7, 1, kEax, 4, kYmm},     {"bmi", 7, 0, kEbx, 3, 0},
    {"bmi2", 7, 0, kEbx, 8, 0},           {"f16c", 1, 0, kEcx, 29, kYmm},
    {"fma", 1, 0, kEcx, 12, kYmm},        {"lzcnt", kExtended, 0, kEcx, 5, 0},
    {"popcnt", 1, 0, kEcx, 23, 0},        {"sse", 1, 0, kEdx, 25, 0},
    {"sse2", 1, 0, kEdx, 26, 0},          {"sse3", 1, 0, kEcx, 0, 0},
    {"sse4.1", 1, 0, kEcx, 19, 0},        {"sse4.2", 1, 0, kEcx, 20, 0},
    {"ssse3", 1, 0, kEcx, 9, 0},
});
constexpr CpuFeature kXgetbv = {"osxsave", 1, 0, kEcx, 27, 0};

bool CpuidReports(const CpuFeature& feature) {
  std::array<unsigned, 4> words = {};
  return __get_cpuid_count(feature.leaf, feature.subleaf, &words[kEax], &words[kEbx], &words[kEcx],
                           &words[kEdx]) != 0 &&
         ((words[feature.word] >> feature.bit) & 1U) != 0;
}

uint32_t SavedState() {
  uint32_t low = 0;
  if (CpuidReports(kXgetbv)) asm volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
}

bool IsUsable(const CpuFeature& feature) {
  return CpuidReports(feature) && (SavedState() & feature.saved_state) == feature.saved_state;
}

#elif defined(__aarch64__)

// `leaf` is the entry of the auxiliary vector.
constexpr auto kFeatures = std::to_array<CpuFeature>({
    {.name = "bf16", .leaf = AT_HWCAP2, .bit = 14},
    {.name = "dotprod", .leaf = AT_HWCAP, .bit = 20},
    {.name = "fullfp16", .leaf = AT_HWCAP, .bit = 10},
    {.name = "i8mm", .leaf = AT_HWCAP2, .bit = 13},
    {.name = "neon", .leaf = AT_HWCAP, .bit = 1},
    {.name = "sve256", .leaf = AT_HWCAP, .bit = 22},
});

bool IsUsable(const CpuFeature& feature) {
  if (((getauxval(feature.leaf) >> feature.bit) & 1U) == 0) return false;
  if (strcmp(feature.name, "sve256") != 0) return true;
  uint64_t bytes = 0;
  asm volatile(".arch_extension sve\n rdvl %0, #1" : "=r"(bytes));
  return bytes == 32;
}

#endif

bool CpuHasNamed(std::string_view name) {
  return std::ranges::any_of(kFeatures, [name](const CpuFeature& feature) {
    return feature.name == name && CpuHas(feature);
  });
}

}  // namespace

std::span<const CpuFeature> CpuFeatures() { return kFeatures; }

bool CpuHas(const CpuFeature& feature) { return IsUsable(feature); }

bool AskForTiles() {
#if defined(__x86_64__)
  constexpr int kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM
  constexpr int kTileData = 18;
  return CpuHasNamed("amx-tile") && syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

HoneStatus CheckCpu(const char* cpu, const char* features, HoneError* error) {
  HoneStatus status = HONE_OK;
  for (const char* name = features; *name != '\0'; name += strspn(name, " ")) {
    const size_t length = strcspn(name, " ");
    if (!CpuHasNamed({name, length})) {
      if (status == HONE_OK) {
        status = Fail(error, HONE_UNSUPPORTED_CPU,
                      "code for %s needs instructions that this machine lacks:", cpu);
      }
      Append(error, " %.*s", static_cast<int>(length), name);
    }
    name += length;
  }
  if (status != HONE_OK) Append(error, "; compile with a --target that this machine can run");
  if (status == HONE_OK && strstr(features, "amx-tile") != nullptr && !AskForTiles()) {
    return Fail(
        error, HONE_UNSUPPORTED_CPU,
        "code for %s needs AMX, which Linux denies this process: the kernel may be older than "
        "5.16, or a signal stack too small; add a --target without it, such as cooperlake",
        cpu);
  }
  return status;
}

}  // namespace hone::runtime
