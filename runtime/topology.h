// Which of Linux's CPUs share a core, a last cache and a memory node.
#pragma once

#include <span>

namespace hone::runtime {

// A core and a cache go by the lowest number among their CPUs.
struct Cpu {
  int number = 0;
  int core = 0;
  int cache = 0;
  int node = 0;
  int sibling = 0;  // How many of the other CPUs of its core come before it.
};

struct Topology {
  int cores = 0;
  int caches = 0;
  int nodes = 0;
};

inline constexpr const char* kSystemDevices = "/sys/devices/system";

// Takes CPUs that have only their numbers, and looks up the rest. Then sorts them as threads should
// take them: one of each core before any second one, with those that share memory and cache
// together. Where Linux does not say, each CPU is a core, and all share one cache and one node.
Topology ArrangeCpus(std::span<Cpu> cpus, const char* devices = kSystemDevices);

// The CPUs in this thread's affinity mask, arranged. Borrows memory until it is destroyed.
class AllowedCpus {
 public:
  AllowedCpus();
  ~AllowedCpus();
  AllowedCpus(const AllowedCpus&) = delete;
  AllowedCpus& operator=(const AllowedCpus&) = delete;

  // Empty if they cannot be told.
  std::span<const Cpu> cpus() const { return cpus_; }
  // Its cores are no more than the cgroup's quota lets run at once, and each count is at least 1.
  Topology topology() const { return topology_; }

 private:
  std::span<Cpu> cpus_;
  Topology topology_ = {1, 1, 1};
};

}  // namespace hone::runtime
