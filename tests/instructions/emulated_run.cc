#include "tests/instructions/emulated_run.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "compiler/codegen/c/outside_programs.h"
#include "compiler/codegen/cpu/emit.h"
#include "compiler/codegen/resolve_target.h"
#include "compiler/driver/compile_kernel.h"
#include "compiler/schedule/lower.h"
#include "gtest/gtest.h"
#include "support/files.h"
#include "support/status.h"
#include "tests/schedules/kernel_arguments.h"

namespace hone {

Target AmxTarget() {
  const Target host = *codegen::ResolveTarget("", 2);
  Target target = *codegen::ResolveTarget("sapphirerapids", 2);
  std::erase_if(target.features, [&](const std::string& name) {
    return !host.Has(name) && !name.starts_with("amx");
  });
  return target;
}

absl::StatusOr<std::vector<Array>> RunEmulated(const WorkloadExample& example,
                                               const schedule::Trace& trace, const Target& target) {
  HONE_ASSIGN_OR_RETURN(const driver::CompiledKernel kernel,
                        driver::CompileKernel(example.workload, trace, target));
  const std::string folder = testing::TempDir();
  HONE_ASSIGN_OR_RETURN(const std::string library, kernel.Link());
  HONE_RETURN_IF_ERROR(WriteFile(folder + "kernel.so", library));

  std::vector<std::string> words = {"tests/instructions/run_kernel"};
  if (target.architecture == Architecture::kArm64) {
    words = {"external/emulator/emulate", words[0] + "-aarch64"};
    // QEMU has no V2, whose instructions are the N2's. Its V1 refuses some of bfloat16's.
    std::string cpu = target.cpu == "neoverse-v2" ? "neoverse-n2" : target.cpu;
    if (cpu == "neoverse-v1" && target.Has(kBFloat16Feature)) cpu = "max,sve256=on";
    setenv("QEMU_CPU", cpu.c_str(), 1);
  }
  const host::KernelCall call = kernel.Call(example.symbols);
  words.insert(words.end(), {folder + "kernel.so", absl::StrCat(call.scratch_bytes + 1)});
  for (const int64_t symbol : call.symbols) words.push_back(absl::StrCat(symbol));
  words.emplace_back("--");
  for (const host::PhaseCall& phase : call.phases)
    words.insert(words.end(), {phase.function, absl::StrCat(phase.tasks)});
  words.emplace_back("--");
  return CallWithArguments(example, kernel, [&](std::span<Array> arguments) -> absl::Status {
    const auto path = [&](size_t i) { return absl::StrCat(folder, "argument", i); };
    for (size_t i = 0; i < arguments.size(); ++i) {
      const auto* bytes = reinterpret_cast<const char*>(arguments[i].data());
      HONE_RETURN_IF_ERROR(WriteFile(words.emplace_back(path(i)),
                                     {bytes, static_cast<size_t>(arguments[i].byte_size())}));
    }
    HONE_RETURN_IF_ERROR(codegen::RunProgram(folder, words).status());
    for (size_t i = 0; i < arguments.size(); ++i) {
      HONE_ASSIGN_OR_RETURN(const FileContents file, ReadFile(path(i)));
      std::ranges::copy(file.bytes, reinterpret_cast<char*>(arguments[i].mutable_data()));
    }
    return absl::OkStatus();
  });
}

std::string AssemblyOf(const Workload& workload, const schedule::Trace& trace,
                       const Target& target) {
  return *codegen::EmitKernel(schedule::Lower(workload, trace)->kernel, target, "k",
                              codegen::CodeForm::kAssembly);
}

}  // namespace hone
