#include "host/this_machine.h"

#include <fstream>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "runtime/cpu.h"
#include "runtime/topology.h"

namespace hone::host {
namespace {

std::string FirstLine(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

// Linux gives the L3 that a core can use, where sysconf may give the whole package's.
void ReadCaches(MachineDescription& machine) {
  for (int cache = 0;; ++cache) {
    const std::string folder = absl::StrCat("/sys/devices/system/cpu/cpu0/cache/index", cache);
    const std::string level = FirstLine(folder + "/level");
    if (level.empty()) return;
    int64_t kilobytes = 0;
    if (FirstLine(folder + "/type") == "Instruction" ||
        !absl::SimpleAtoi(absl::StripSuffix(FirstLine(folder + "/size"), "K"), &kilobytes)) {
      continue;
    }
    if (level == "1") machine.l1_bytes = kilobytes * 1024;
    if (level == "2") machine.l2_bytes = kilobytes * 1024;
    if (level == "3") machine.l3_bytes = kilobytes * 1024;
  }
}

#if defined(__x86_64__)
std::string_view CpuName() {
  // The builtin takes only a literal.
#define HONE_TRY(name) \
  if (__builtin_cpu_is(name)) return name;
  // clang-format off
  HONE_TRY("nehalem") HONE_TRY("westmere") HONE_TRY("sandybridge") HONE_TRY("ivybridge")
  HONE_TRY("haswell") HONE_TRY("broadwell") HONE_TRY("skylake") HONE_TRY("skylake-avx512")
  HONE_TRY("cascadelake") HONE_TRY("cooperlake") HONE_TRY("icelake-client")
  HONE_TRY("icelake-server") HONE_TRY("tigerlake") HONE_TRY("rocketlake") HONE_TRY("alderlake")
  HONE_TRY("sapphirerapids") HONE_TRY("graniterapids") HONE_TRY("silvermont") HONE_TRY("goldmont")
  HONE_TRY("goldmont-plus") HONE_TRY("tremont") HONE_TRY("znver1") HONE_TRY("znver2")
  HONE_TRY("znver3") HONE_TRY("znver4") HONE_TRY("znver5")
  return "x86-64";
  // clang-format on
#undef HONE_TRY
}

void Identify(MachineDescription& machine) {
  machine.architecture = "x86_64";
  machine.cpu = CpuName();
}
#elif defined(__aarch64__)
void Identify(MachineDescription& machine) {
  machine.architecture = machine.cpu = "aarch64";
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    if (line.starts_with("CPU ") || line.starts_with("processor")) machine.arm_cores += line + "\n";
  }
  // QEMU passes the real kernel's name through, and Arm reserves implementer 0 for software.
  const std::string kernel = FirstLine("/proc/sys/kernel/arch");
  machine.is_emulated = (!kernel.empty() && kernel != "aarch64") ||
                        !absl::StrContains(machine.arm_cores, "implementer") ||
                        absl::StrContains(machine.arm_cores, "implementer\t: 0x00");
}
#endif

}  // namespace

MachineDescription DescribeThisMachine() {
  const runtime::Topology topology = runtime::AllowedCpus().topology();
  MachineDescription machine{
      .threads = topology.cores, .l3_caches = topology.caches, .memory_nodes = topology.nodes};
  Identify(machine);
  for (const runtime::CpuFeature& feature : runtime::CpuFeatures()) {
    if (runtime::CpuHas(feature)) machine.features.emplace_back(feature.name);
  }
  ReadCaches(machine);
  return machine;
}

std::string ProcessorName() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    if (line.starts_with("model name")) {
      return std::string(absl::StripAsciiWhitespace(line.substr(line.find(':') + 1)));
    }
  }
  return "unknown processor";
}

std::string BootId() { return FirstLine("/proc/sys/kernel/random/boot_id"); }

}  // namespace hone::host
