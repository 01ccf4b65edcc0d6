#include "runtime/system.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

namespace hone::runtime {
namespace {

// Less than this fits the TLB as small pages, and would waste most of a huge one.
constexpr size_t kHugePageThreshold = size_t{256} << 10U;

size_t MappedSize(size_t bytes) {
  return RoundUp(std::max<size_t>(bytes, 1),
                 bytes < kHugePageThreshold ? kPageBytes : kHugePageBytes);
}

int QuotaOfCgroup(const char* mount_point, const char* group, bool version2) {
  const auto read_setting = [&](const char* name) {
    Text path;
    snprintf(path.data(), path.size(), "%s%s%s/%s", mount_point, version2 ? "" : "/cpu", group,
             name);
    return ReadText(path.data());
  };
  // "QUOTA PERIOD" in one file or in two. No quota is "max" or -1.
  const Text first = read_setting(version2 ? "cpu.max" : "cpu.cfs_quota_us");
  char* rest = nullptr;
  const int64_t quota = strtoll(first.data(), &rest, 10);
  if (quota <= 0) return INT_MAX;
  const int64_t period =
      strtoll(version2 ? rest : read_setting("cpu.cfs_period_us").data(), nullptr, 10);
  return period <= 0 ? INT_MAX : static_cast<int>(std::clamp<int64_t>(quota / period, 1, INT_MAX));
}

bool ListsCpuController(char* controllers) {
  while (const char* controller = strsep(&controllers, ",")) {
    if (strcmp(controller, "cpu") == 0) return true;
  }
  return false;
}

}  // namespace

Text ReadText(const char* path) {
  Text text = {};
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return text;
  if (read(file, text.data(), text.size() - 1) < 0) text[0] = '\0';
  close(file);
  return text;
}

bool GetsHugePages(size_t bytes) {
  if (bytes < kHugePageThreshold) return false;
  const Text mode = ReadText("/sys/kernel/mm/transparent_hugepage/enabled");
  return mode[0] != '\0' && strstr(mode.data(), "[never]") == nullptr;
}

std::byte* MapPages(size_t bytes) {
  const size_t size = MappedSize(bytes);
  const size_t slack = bytes < kHugePageThreshold ? 0 : kHugePageBytes;
  void* mapping =
      mmap(nullptr, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  auto* pages = static_cast<std::byte*>(mapping);
  if (slack == 0) return pages;

  const size_t skipped = -reinterpret_cast<uintptr_t>(pages) % kHugePageBytes;
  if (skipped != 0) munmap(pages, skipped);
  pages += skipped;
  munmap(pages + size, slack - skipped);
  madvise(pages, size, MADV_HUGEPAGE);
  return pages;
}

void UnmapPages(std::byte* pages, size_t bytes) {
  if (pages != nullptr) munmap(pages, MappedSize(bytes));
}

bool GrowingPages::Reserve(size_t bytes) {
  if (data != nullptr && bytes <= capacity) return true;
  const size_t size = RoundUp(std::max({bytes, capacity / 2 * 3, kPageBytes}), kPageBytes);
  void* pages = data == nullptr ? mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                : mremap(data, capacity, size, MREMAP_MAYMOVE);
  if (pages == MAP_FAILED) return false;
  // Below this, a huge page that is partly used would waste too much.
  if (size >= 8 * kHugePageBytes) madvise(pages, size, MADV_HUGEPAGE);
  *this = {static_cast<std::byte*>(pages), size};
  return true;
}

void GrowingPages::Release() {
  if (data != nullptr) munmap(data, capacity);
  *this = {};
}

void AskForHugePages(void* block, size_t bytes) {
  if (block == nullptr || bytes < 2 * kHugePageBytes) return;
  const size_t skipped = -reinterpret_cast<uintptr_t>(block) % kHugePageBytes;
  madvise(static_cast<std::byte*>(block) + skipped,
          (bytes - skipped) / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
}

int CgroupCpuLimit(const char* membership_file, const char* mount_point) {
  int limit = INT_MAX;
  Text membership = ReadText(membership_file);
  char* lines = membership.data();
  // Each line is "ID:CONTROLLERS:GROUP", with no controllers in version 2.
  while (char* group = strsep(&lines, "\n")) {
    strsep(&group, ":");
    char* controllers = strsep(&group, ":");
    if (group == nullptr) continue;
    const bool version2 = *controllers == '\0';
    if (!version2 && !ListsCpuController(controllers)) continue;
    // A container may see its own group as the root, whatever the line says.
    for (char* end = group + strlen(group); end != nullptr; end = strrchr(group, '/')) {
      *end = '\0';
      limit = std::min(limit, QuotaOfCgroup(mount_point, group, version2));
    }
  }
  return limit;
}

AffinityMask AffinityMask::OfThisThread() {
  AffinityMask mask;
  sched_getaffinity(0, sizeof(mask.sets), mask.sets.data());
  return mask;
}

int AvailableThreads() {
  return std::min({std::max(AffinityMask::OfThisThread().Count(), 1),
                   CgroupCpuLimit("/proc/self/cgroup", "/sys/fs/cgroup"), kMaxThreads});
}

void PinThisThread(int cpu) {
  AffinityMask mask;
  CPU_SET_S(cpu, sizeof(mask.sets), mask.sets.data());
  sched_setaffinity(0, sizeof(mask.sets), mask.sets.data());
}

int64_t Nanoseconds() {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

}  // namespace hone::runtime
