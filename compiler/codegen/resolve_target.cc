#include "compiler/codegen/resolve_target.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/codegen/arm_target.h"
#include "compiler/codegen/gpu/gpu_target.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/TargetParser/AArch64TargetParser.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"
#include "runtime/cpu.h"
#include "runtime/system.h"
#include "runtime/topology.h"
#include "support/status.h"

namespace hone::codegen {
namespace {

using FeatureSet = llvm::StringMap<bool>;

FeatureSet UsableFeatures(const host::MachineDescription& machine) {
  FeatureSet features;
  for (const runtime::CpuFeature& feature : runtime::CpuFeatures()) {
    features[feature.name] = std::ranges::count(machine.features, feature.name) != 0;
  }
  // AMX has run only in a model of it, so it takes a target by name.
  features["amx-tile"] = false;
  // A virtual machine may hide a set but show others that, to LLVM, imply it.
  for (const runtime::CpuFeature& feature : runtime::CpuFeatures()) {
    if (!features[feature.name]) llvm::X86::updateImpliedFeatures(feature.name, false, features);
  }
  return features;
}

FeatureSet NamedCpuFeatures(std::string_view cpu) {
  llvm::SmallVector<llvm::StringRef> names;
  llvm::X86::getFeaturesForCPU(cpu, names);
  FeatureSet features;
  for (const llvm::StringRef name : names) {
    features[name] = true;
    llvm::X86::updateImpliedFeatures(name, true, features);
  }
  return features;
}

Target Describe(std::string_view cpu, const FeatureSet& features) {
  Target target;
  target.cpu = cpu;
  for (const runtime::CpuFeature& feature : runtime::CpuFeatures()) {
    if (features.lookup(feature.name)) target.features.emplace_back(feature.name);
  }
  std::ranges::sort(target.features);
  // Caches are the smallest that are common in each class of processor.
  if (features.lookup("avx512f")) {
    target.vector_bytes = 64;
    target.vector_registers = 32;
    target.l2_bytes = 1 << 20;
  } else {
    target.vector_bytes = features.lookup("avx") ? 32 : 16;
    target.l2_bytes = cpu.starts_with("znver") ? 512 << 10 : 256 << 10;
  }
  return target;
}

Precision PrecisionAmong(std::span<const std::string> features) {
  return Target{.features = {features.begin(), features.end()}}.precision();
}

Target Describe(const host::MachineDescription& machine) {
  Target target = machine.architecture == "aarch64"
                      ? *DescribeArm(NameArmCpu(machine), machine.features)
                      : Describe(machine.cpu, UsableFeatures(machine));
  target.threads = machine.threads;
  if (machine.l1_bytes > 0) target.l1_bytes = machine.l1_bytes;
  if (machine.l2_bytes > 0) target.l2_bytes = machine.l2_bytes;
  if (machine.l3_bytes > 0) target.l3_bytes = machine.l3_bytes;
  if (machine.l3_caches > 1) target.cores_for_each_l3 = machine.threads / machine.l3_caches;
  if (machine.memory_nodes > 1) target.cores_for_each_node = machine.threads / machine.memory_nodes;
  return target;
}

absl::Status ThreadsError(int threads) {
  return InvalidError("the number of threads must be 1 to ", runtime::kMaxThreads, ", not ",
                      threads);
}

absl::Status UnknownTarget(std::string_view name) {
  constexpr std::string_view kChoices =
      "use host, x86-64-v2, x86-64-v3, x86-64-v4, aarch64, cuda, opencl, or LLVM's name for a "
      "processor, such as znver4, sapphirerapids or cortex-a76";
  if (NamesC(name)) {
    return UnsupportedError("target 'c' is for 'hone compile', 'run' and 'tune'; ", kChoices);
  }
  if (NamesVerilog(name)) {
    return UnsupportedError("target 'verilog' is for the commands compile, run, tune and verify; ",
                            kChoices);
  }
  llvm::SmallVector<llvm::StringRef> known = {"host", "native", "aarch64", "opencl", "verilog"};
  llvm::AArch64::fillValidCPUArchList(known);
  llvm::X86::fillValidCPUArchList(known, /*Only64Bit=*/true);
  constexpr unsigned kMaxEdits = 2;
  const auto distance = [name](llvm::StringRef candidate) {
    return candidate.edit_distance_insensitive(name, /*AllowReplacements=*/true, kMaxEdits);
  };
  const llvm::StringRef nearest = std::ranges::min(known, {}, distance);
  const bool is_near = distance(nearest) <= kMaxEdits && name.size() > 2 * kMaxEdits;
  return InvalidError("unknown target '", name, "'",
                      is_near ? absl::StrCat(" (did you mean ", nearest.str(), "?)") : "", "; ",
                      kChoices);
}

}  // namespace

bool MeansHost(std::string_view name) { return name.empty() || name == "host" || name == "native"; }

host::MachineDescription DescribeHost() {
  host::MachineDescription machine = host::DescribeThisMachine();
  machine.cpu = llvm::sys::getHostCPUName();
  return machine;
}

absl::StatusOr<Target> TargetOfMachine(const host::MachineDescription& machine) {
  if (machine.architecture != "x86_64" && machine.architecture != "aarch64") {
    return UnsupportedError("hone cannot compile for the architecture '", machine.architecture,
                            "'");
  }
  HONE_RETURN_IF_ERROR(DescribeTarget(machine.cpu, {}, machine.threads).status());
  return Describe(machine);
}

absl::StatusOr<Target> ResolveTarget(std::string_view name, int threads) {
  if (threads < 0 || threads > runtime::kMaxThreads) return ThreadsError(threads);
  Target target;
  if (MeansHost(name)) {
    target = Describe(DescribeHost());
  } else if (llvm::X86::parseArchX86(name, /*Only64Bit=*/true) != llvm::X86::CK_None) {
    target = Describe(name, NamedCpuFeatures(name));
  } else if (const std::optional<Target> arm = DescribeArm(name)) {
    target = *arm;
  } else {
    return UnknownTarget(name);
  }
  target.threads = threads != 0 ? threads : runtime::AllowedCpus().topology().cores;
  return target;
}

absl::StatusOr<Target> DescribeTarget(std::string_view cpu, std::span<const std::string> features,
                                      int threads) {
  if (NamesGpu(cpu)) return DescribeGpuTarget(cpu, features);
  if (threads < 1 || threads > runtime::kMaxThreads) return ThreadsError(threads);
  if (llvm::X86::parseArchX86(cpu, /*Only64Bit=*/true) == llvm::X86::CK_None) {
    std::optional<Target> arm = DescribeArm(cpu, features);
    if (!arm) return UnknownTarget(cpu);
    arm->threads = threads;
    return WithPrecision(*std::move(arm), PrecisionAmong(features));
  }
  FeatureSet set;
  for (const std::string& feature : features) {
    if (feature == kBFloat16Feature) continue;
    const auto is_named = [&](const runtime::CpuFeature& known) { return feature == known.name; };
    if (std::ranges::none_of(runtime::CpuFeatures(), is_named)) {
      return InvalidError("unknown instruction set '", feature, "'");
    }
    set[feature] = true;
    // LLVM would use these too, so the runtime must check for them.
    llvm::X86::updateImpliedFeatures(feature, true, set);
  }
  Target target = Describe(cpu, set);
  target.threads = threads;
  return WithPrecision(std::move(target), PrecisionAmong(features));
}

absl::StatusOr<Target> WithPrecision(Target cpu, Precision precision) {
  if (precision == Precision::kFloat32) return cpu;
  if (precision == Precision::kTf32)
    return InvalidError(
        "--precision tf32 is for the tensor cores of --target cuda; a CPU has bf16 or float16");
  if (precision == Precision::kFloat16) {
    // They came with the same version of the architecture. The runtime checks for both.
    if (!cpu.Has("dotprod"))
      return UnsupportedError(
          "--precision float16 needs Arm's float16 arithmetic, or --target cuda, and ", cpu.cpu,
          " is neither; leave it out, or try bf16");
    cpu.features.emplace_back("fullfp16");
  } else if (!cpu.HasAny("avx512bf16 bf16")) {
    return UnsupportedError(
        "--precision bf16 needs bfloat16 instructions, which ", cpu.cpu,
        " lacks; leave it out, or name a --target such as znver4 or neoverse-v1");
  }
  cpu.features.emplace_back(precision == Precision::kFloat16 ? kFloat16Feature : kBFloat16Feature);

  std::ranges::sort(cpu.features);
  return cpu;
}

Target CpuBeside(const Target& target) {
  if (!target.gpu) return target;
  return *ResolveTarget(target.architecture == Architecture::kArm64 ? "aarch64" : "x86-64-v2", 1);
}

absl::Status CheckHostCanRun(const Target& target) {
  if (target.architecture == Architecture::kArm64) {
    return absl::FailedPreconditionError(
        absl::StrCat("code for ", target.cpu, " needs an AArch64 machine; name one with --device"));
  }
  const std::string features = absl::StrJoin(target.InstructionSets(), " ");
  HoneError error;
  if (runtime::CheckCpu(target.cpu.c_str(), features.c_str(), &error) == HONE_OK) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(error.message);
}

}  // namespace hone::codegen
