// What the runtime asks of Linux: memory, processors and time.
#pragma once

#include <sched.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace hone::runtime {

inline constexpr int kMaxThreads = 1024;
inline constexpr size_t kCacheLineBytes = 64;
// Linux on AArch64 may have pages of 4, 16 or 64 KiB.
inline constexpr size_t kLargestArmPageBytes = size_t{64} << 10U;
#if defined(__aarch64__)
inline constexpr size_t kPageBytes = kLargestArmPageBytes;
#else
inline constexpr size_t kPageBytes = 4096;
#endif
inline constexpr size_t kHugePageBytes = size_t{2} << 20U;

// MADV_POPULATE_READ, which fails harmlessly before Linux 5.14.
inline constexpr int kPopulateRead = 22;

constexpr size_t RoundUp(size_t size, size_t multiple) {
  return (size + multiple - 1) / multiple * multiple;
}

// Writing a value that is there already would still take its line out of the workers' caches.
template <typename T>
void Update(T& place, T value) {
  if (place != value) place = value;
}

// Whether MapPages would ask for huge pages for this size, and the system offers them.
bool GetsHugePages(size_t bytes);

// Zeroed pages, huge where possible, or null. Unmap them with the same size.
std::byte* MapPages(size_t bytes);
void UnmapPages(std::byte* pages, size_t bytes);

// Pages that can grow without a copy. They take memory only where they have been written.
struct GrowingPages {
  std::byte* data;
  size_t capacity;

  // Keeps the contents, but may move them. False if there is no memory.
  bool Reserve(size_t bytes);
  void Release();
};

// For a block from malloc, if it is large enough to gain.
void AskForHugePages(void* block, size_t bytes);

using Text = std::array<char, 4096>;

// The start of a file, or an empty string.
Text ReadText(const char* path);

// One cpu_set_t stops at 1024 CPUs, and Linux refuses it on a machine that could have more.
struct AffinityMask {
  std::array<cpu_set_t, 8> sets = {};

  // Empty if it cannot be read.
  static AffinityMask OfThisThread();
  int Count() const { return CPU_COUNT_S(sizeof(sets), sets.data()); }
  bool Has(int cpu) const { return CPU_ISSET_S(cpu, sizeof(sets), sets.data()); }
};

// The hardware threads that the affinity mask and the cgroup quota let run at once.
int AvailableThreads();

// The whole CPUs in the tightest quota of any cgroup, v1 or v2, that `membership_file` names or
// that is above one. At least 1, and INT_MAX if there is no quota.
int CgroupCpuLimit(const char* membership_file, const char* mount_point);

void PinThisThread(int cpu);

int64_t Nanoseconds();

}  // namespace hone::runtime
