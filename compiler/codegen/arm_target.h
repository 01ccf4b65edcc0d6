// AArch64 processors. Code for all of them uses NEON alone, so a name only tunes it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "compiler/target/target.h"
#include "runtime/runner/this_machine.h"

namespace hone {

// Nothing unless `cpu` is "aarch64", "arm64", kEmulatedCpu or LLVM's name for such a processor.
std::optional<Target> DescribeArm(std::string_view cpu);

// A name that DescribeArm takes.
std::string NameArmCpu(const MachineDescription& machine);

}  // namespace hone
