// AArch64 processors. Code for them uses NEON, and its dot products where there are any.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "compiler/target/target.h"
#include "host/this_machine.h"

namespace hone::codegen {

// Nothing unless `cpu` is "aarch64", "arm64", kEmulatedCpu or LLVM's name for such a processor.
// Without a list of its features, it has those that its name implies.
std::optional<Target> DescribeArm(std::string_view cpu,
                                  std::optional<std::span<const std::string>> features = {});

// A name that DescribeArm takes.
std::string NameArmCpu(const host::MachineDescription& machine);

}  // namespace hone::codegen
