// What a machine can say of itself without LLVM.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hone::host {

struct MachineDescription {
  std::string architecture;  // As `uname -m` prints it.
  std::string cpu;           // LLVM's name, as far as the C++ runtime knows it.
  std::string arm_cores;     // The lines of /proc/cpuinfo by which LLVM names an Arm processor.
  bool is_emulated = false;
  std::vector<std::string> features;
  int threads = 1;  // One for each core that the process may use.
  // 0 if Linux does not say.
  int64_t l1_bytes = 0;
  int64_t l2_bytes = 0;
  int64_t l3_bytes = 0;
  // Of those cores.
  int l3_caches = 0;
  int memory_nodes = 0;

  friend bool operator==(const MachineDescription&, const MachineDescription&) = default;
};

MachineDescription DescribeThisMachine();

// For people.
std::string ProcessorName();

// The same for all processes and containers that run on one kernel, until it boots again.
std::string BootId();

}  // namespace hone::host
