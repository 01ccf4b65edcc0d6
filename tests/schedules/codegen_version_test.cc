// The same workload and trace give the same code, until kCodegenVersion changes.
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "compiler/codegen/cpu/emit.h"
#include "compiler/codegen/gpu/c_printer.h"
#include "compiler/codegen/gpu/gpu_target.h"
#include "compiler/codegen/resolve_target.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/space.h"
#include "support/files.h"
#include "support/sha256.h"
#include "support/testing.h"
#include "tests/schedules/random_workload.h"

namespace hone {
namespace {

constexpr const char* kStored = "tests/schedules/codegen_digests.txt";
constexpr int kCases = 120;

// Of each case's code, by the digest of its target, workload and trace.
using Digests = std::map<std::string, std::string>;

std::string Digest(std::string_view text) { return Sha256(text).substr(0, 12); }

// Nothing of this machine goes into them.
std::vector<Target> Targets() {
  std::vector<Target> targets;
  for (const char* cpu : {"x86-64-v3", "znver4", "cortex-a76"})
    targets.push_back(*codegen::DescribeTarget(cpu, codegen::ResolveTarget(cpu)->features, 2));
  targets.push_back(
      *codegen::MakeGpuTarget(*codegen::GpuOfArchitecture("cuda:sm_80"), Architecture::kAmd64));
  return targets;
}

Digests DigestTodaysCode() {
  const std::vector<Target> targets = Targets();
  Digests digests;
  for (int seed = 0; seed < kCases; ++seed) {
    Random random(seed);
    const Target& target = targets[seed % targets.size()];
    const Workload workload =
        (seed % 5 == 0 ? RandomIntegerExample : RandomExample)(random).workload;
    const absl::StatusOr<schedule::Trace> trace =
        schedule::DeriveSchedule(workload, target, {}, &random);
    const absl::StatusOr<schedule::LoweredWorkload> lowered =
        trace.ok() ? schedule::Lower(workload, *trace, target) : trace.status();
    if (!lowered.ok()) continue;
    const absl::StatusOr<std::string> code =
        target.gpu
            ? codegen::PrintGpuKernel(lowered->kernel, GpuApi::kCuda, "kernel")
            : codegen::EmitKernel(lowered->kernel, target, "kernel", codegen::CodeForm::kAssembly);
    digests[Digest(target.cpu + ToString(workload) + ToString(*trace))] = Digest(code.value_or(""));
  }
  return digests;
}

// Gives the command that stores them.
std::string Offer(const Digests& digests) {
  std::string text = absl::StrCat("version ", codegen::kCodegenVersion, "\n");
  for (const auto& [source, code] : digests) absl::StrAppend(&text, source, " ", code, "\n");
  const char* folder = std::getenv("TEST_UNDECLARED_OUTPUTS_DIR");
  if (folder != nullptr)
    WriteFile(absl::StrCat(folder, "/codegen_digests.txt"), text).IgnoreError();
  return absl::StrCat("replace ", kStored, " by the file of that name among this test's outputs");
}

TEST(CodegenVersionTest, ChangesWhenTheCodeDoes) {
  ASSERT_OK_AND_ASSIGN(const FileContents file, ReadFile(kStored));
  Digests stored;
  for (const std::string_view line : absl::StrSplit(file.bytes, '\n', absl::SkipEmpty()))
    stored.insert(std::pair<std::string, std::string>(absl::StrSplit(line, ' ')));
  const Digests today = DigestTodaysCode();
  ASSERT_EQ(stored["version"], absl::StrCat(codegen::kCodegenVersion)) << Offer(today);

  int compared = 0;
  int changed = 0;
  for (const auto& [source, code] : today) {
    if (!stored.contains(source)) continue;
    ++compared;
    changed += stored[source] != code ? 1 : 0;
  }
  ASSERT_EQ(changed, 0) << "the same traces give other code; raise kCodegenVersion in emit.h";
  // New rules draw other traces, which says nothing of the code generator.
  EXPECT_GE(compared, kCases * 3 / 4) << Offer(today);
}

}  // namespace
}  // namespace hone
