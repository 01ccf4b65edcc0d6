// From a processor's name to its description.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "compiler/target/target.h"
#include "host/this_machine.h"

namespace hone::codegen {

// `name` is "", "host" or "native" for this machine, a level such as "x86-64-v3" or "aarch64", or
// one of LLVM's CPU names. `threads` 0 means as many as the affinity mask and the cgroup quota
// allow.
absl::StatusOr<Target> ResolveTarget(std::string_view name, int threads = 0);

bool MeansHost(std::string_view name);

// With LLVM's own name for the processor.
host::MachineDescription DescribeHost();

// What "host" means on a machine that has described itself.
absl::StatusOr<Target> TargetOfMachine(const host::MachineDescription& machine);

// A target as a record or a file names it. Nothing of this machine goes into the result.
absl::StatusOr<Target> DescribeTarget(std::string_view cpu, std::span<const std::string> features,
                                      int threads);

// The CPU, with products whose operands may be rounded to `precision`. Fails if it has no such
// ones.
absl::StatusOr<Target> WithPrecision(Target cpu, Precision precision);

// The target itself, or for a GPU a processor that its machine is sure to match.
Target CpuBeside(const Target& target);

// Fails, naming the instruction sets that are missing, unless this machine can run `target`'s code.
absl::Status CheckHostCanRun(const Target& target);

}  // namespace hone::codegen
