#include "compiler/codegen/arm_target.h"

#include <algorithm>
#include <vector>

#include "llvm/TargetParser/AArch64TargetParser.h"
#include "llvm/TargetParser/Host.h"

namespace hone::codegen {
namespace {

constexpr std::string_view kAnyArm = "aarch64";

bool ImpliesDotProducts(std::string_view cpu) {
  llvm::AArch64::ExtensionSet extensions;
  extensions.addCPUDefaults(*llvm::AArch64::parseCpu(cpu));
  return extensions.Enabled.test(llvm::AArch64::AEK_DOTPROD);
}

}  // namespace

std::optional<Target> DescribeArm(std::string_view cpu,
                                  std::optional<std::span<const std::string>> features) {
  if (cpu == "arm64") cpu = kAnyArm;
  const bool is_named = cpu != "generic" && llvm::AArch64::parseCpu(cpu).has_value();
  if (!is_named && cpu != kAnyArm && cpu != kEmulatedCpu) return std::nullopt;
  // A board's cores share about a megabyte of L2, and many have no L3.
  const bool is_server = cpu.starts_with("neoverse");
  const bool has_dot_products = features ? std::ranges::count(*features, "dotprod") != 0
                                         : is_named && ImpliesDotProducts(cpu);
  return Target{.architecture = Architecture::kArm64,
                .cpu = std::string(cpu),
                .features = has_dot_products ? std::vector<std::string>{"dotprod", "neon"}
                                             : std::vector<std::string>{"neon"},
                .vector_bytes = 16,
                .vector_registers = 32,
                .l1_bytes = is_server ? 64 << 10 : 32 << 10,
                .l2_bytes = is_server ? 1 << 20 : 256 << 10,
                .l3_bytes = is_server ? 8 << 20 : 1 << 20};
}

std::string NameArmCpu(const host::MachineDescription& machine) {
  if (machine.is_emulated) return std::string(kEmulatedCpu);
  const std::string name(llvm::sys::detail::getHostCPUNameForARM(machine.arm_cores));
  return DescribeArm(name) ? name : std::string(kAnyArm);
}

}  // namespace hone::codegen
