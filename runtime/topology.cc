#include "runtime/topology.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <tuple>

#include "runtime/system.h"

namespace hone::runtime {
namespace {

template <typename... Numbers>
Text ReadDevice(const char* format, const char* devices, Numbers... numbers) {
  Text path;
  snprintf(path.data(), path.size(), format, devices, numbers...);
  return ReadText(path.data());
}

// Of a list such as "0-3,8".
int FirstOf(const Text& list, int otherwise) {
  return list[0] == '\0' ? otherwise : static_cast<int>(strtoll(list.data(), nullptr, 10));
}

template <typename Visitor>
void ForEachRange(const Text& list, Visitor visit) {
  for (const char* next = list.data(); *next >= '0' && *next <= '9';) {
    char* end = nullptr;
    const int64_t first = strtoll(next, &end, 10);
    visit(first, *end == '-' ? strtoll(end + 1, &end, 10) : first);
    next = *end == ',' ? end + 1 : end;
  }
}

void FindNodes(std::span<Cpu> cpus, const char* devices) {
  ForEachRange(ReadDevice("%s/node/online", devices), [&](int64_t first_node, int64_t last_node) {
    for (auto node = static_cast<int>(first_node); node <= last_node; ++node) {
      ForEachRange(ReadDevice("%s/node/node%d/cpulist", devices, node),
                   [&](int64_t first, int64_t last) {
                     for (Cpu& cpu : cpus) {
                       if (cpu.number >= first && cpu.number <= last) cpu.node = node;
                     }
                   });
    }
  });
}

}  // namespace

Topology ArrangeCpus(std::span<Cpu> cpus, const char* devices) {
  FindNodes(cpus, devices);
  Topology topology;
  for (size_t i = 0; i < cpus.size(); ++i) {
    Cpu& cpu = cpus[i];
    cpu.core = FirstOf(
        ReadDevice("%s/cpu/cpu%d/topology/thread_siblings_list", devices, cpu.number), cpu.number);
    // The first three are L1 for data, L1 for code and L2.
    cpu.cache =
        FirstOf(ReadDevice("%s/cpu/cpu%d/cache/index3/shared_cpu_list", devices, cpu.number), 0);
    const auto earlier = [&](int Cpu::* part) {
      return static_cast<int>(std::ranges::count(cpus.first(i), cpu.*part, part));
    };
    cpu.sibling = earlier(&Cpu::core);
    topology.cores += cpu.sibling == 0 ? 1 : 0;
    topology.caches += earlier(&Cpu::cache) == 0 ? 1 : 0;
    topology.nodes += earlier(&Cpu::node) == 0 ? 1 : 0;
  }
  std::ranges::sort(cpus, {}, [](const Cpu& cpu) {
    return std::tuple(cpu.sibling, cpu.node, cpu.cache, cpu.number);
  });
  return topology;
}

AllowedCpus::AllowedCpus() {
  const AffinityMask mask = AffinityMask::OfThisThread();
  const auto count = static_cast<size_t>(mask.Count());
  auto* memory = count == 0 ? nullptr : static_cast<Cpu*>(calloc(count, sizeof(Cpu)));
  if (memory == nullptr) return;
  cpus_ = {memory, count};
  for (int number = 0; Cpu& cpu : cpus_) {
    while (!mask.Has(number)) ++number;
    cpu.number = number++;
  }
  topology_ = ArrangeCpus(cpus_);
  topology_.cores = std::min(topology_.cores, AvailableThreads());
}

AllowedCpus::~AllowedCpus() { free(cpus_.data()); }

}  // namespace hone::runtime
