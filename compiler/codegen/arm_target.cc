#include "compiler/codegen/arm_target.h"

#include <algorithm>
#include <array>
#include <vector>

#include "llvm/TargetParser/AArch64TargetParser.h"
#include "llvm/TargetParser/Host.h"

namespace hone::codegen {
namespace {

constexpr std::string_view kAnyArm = "aarch64";

// From Arm's Software Optimization Guides and Technical Reference Manuals. Where L2 is an option of
// the chip's maker, it is the smallest in servers for rent.
struct Neoverse {
  std::string_view name;
  Pipelines pipelines;
  int64_t l2_bytes;
};
constexpr auto kNeoverseCores = std::to_array<Neoverse>({
    {"neoverse-n1", {2, 2, 4}, 1 << 20},
    {"neoverse-n2", {2, 3, 5}, 1 << 20},
    {"neoverse-n3", {2, 3, 5}, 1 << 20},
    {"neoverse-v1", {4, 3, 8}, 1 << 20},
    {"neoverse-v2", {4, 3, 6}, 1 << 20},
    {"neoverse-v3", {4, 3, 10}, 2 << 20},
});

std::vector<std::string> FeaturesOfNamed(std::string_view cpu) {
  llvm::AArch64::ExtensionSet extensions;
  extensions.addCPUDefaults(*llvm::AArch64::parseCpu(cpu));
  std::vector<std::string> features;
  for (const auto& [name, bit] : {std::pair("bf16", llvm::AArch64::AEK_BF16),
                                  {"dotprod", llvm::AArch64::AEK_DOTPROD},
                                  {"i8mm", llvm::AArch64::AEK_I8MM}}) {
    if (extensions.Enabled.test(bit)) features.emplace_back(name);
  }
  if (cpu == "neoverse-v1") features.emplace_back(kWideSveFeature);
  return features;
}

}  // namespace

std::optional<Target> DescribeArm(std::string_view cpu,
                                  std::optional<std::span<const std::string>> features) {
  if (cpu == "arm64") cpu = kAnyArm;
  const bool is_named = cpu != "generic" && llvm::AArch64::parseCpu(cpu).has_value();
  if (!is_named && cpu != kAnyArm && cpu != kEmulatedCpu) return std::nullopt;
  // A board's cores share about a megabyte of L2, and many have no L3.
  const bool is_server = cpu.starts_with("neoverse");
  Target target = {.architecture = Architecture::kArm64,
                   .cpu = std::string(cpu),
                   .vector_bytes = 16,
                   .vector_registers = 32,
                   .l1_bytes = is_server ? 64 << 10 : 32 << 10,
                   .l2_bytes = is_server ? 1 << 20 : 256 << 10,
                   .l3_bytes = is_server ? 8 << 20 : 1 << 20};
  if (is_named) target.features = FeaturesOfNamed(cpu);
  if (features) target.features.assign(features->begin(), features->end());
  std::erase_if(target.features, [](const std::string& name) {
    return name != "bf16" && name != "dotprod" && name != "i8mm" && name != kWideSveFeature;
  });
  target.features.emplace_back("neon");
  std::ranges::sort(target.features);
  const auto* core = std::ranges::find(kNeoverseCores, cpu, &Neoverse::name);
  if (core != kNeoverseCores.end()) {
    target.pipelines = core->pipelines;
    target.l2_bytes = core->l2_bytes;
  }
  if (target.Has(kWideSveFeature)) {  // Each pair of pipes works as one.
    target.vector_bytes = 32;
    target.pipelines.multiplies = target.pipelines.loads = 2;
  }
  return target;
}

std::string NameArmCpu(const host::MachineDescription& machine) {
  if (machine.is_emulated) return std::string(kEmulatedCpu);
  const std::string name(llvm::sys::detail::getHostCPUNameForARM(machine.arm_cores));
  return DescribeArm(name) ? name : std::string(kAnyArm);
}

}  // namespace hone::codegen
