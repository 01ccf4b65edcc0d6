#include "compiler/codegen/resolve_target.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"
#include "runtime/cpu.h"
#include "support/testing.h"

namespace hone::codegen {
namespace {

using ::absl_testing::StatusIs;
using ::testing::_;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;

TEST(ResolveTargetTest, LevelsHaveTheirInstructionsAndRegisters) {
  ASSERT_OK_AND_ASSIGN(const Target v2, ResolveTarget("x86-64-v2", 5));
  EXPECT_THAT(v2.features,
              ElementsAre("popcnt", "sse", "sse2", "sse3", "sse4.1", "sse4.2", "ssse3"));
  EXPECT_EQ(v2.vector_bytes, 16);
  EXPECT_EQ(v2.threads, 5);

  ASSERT_OK_AND_ASSIGN(const Target v3, ResolveTarget("x86-64-v3"));
  EXPECT_THAT(v3.features, IsSupersetOf({"avx", "avx2", "bmi2", "f16c", "fma", "ssse3"}));
  EXPECT_EQ(v3.vector_bytes, 32);
  EXPECT_EQ(v3.vector_registers, 16);

  for (const char* name : {"x86-64-v4", "znver5", "sapphirerapids"}) {
    ASSERT_OK_AND_ASSIGN(const Target wide, ResolveTarget(name));
    EXPECT_THAT(wide.features, Contains("avx512vl")) << name;
    EXPECT_EQ(wide.vector_bytes, 64);
    EXPECT_EQ(wide.vector_registers, 32);
  }
}

TEST(ResolveTargetTest, TheRuntimeDetectsWhatLlvmDoes) {
  const llvm::StringMap<bool> expected = llvm::sys::getHostCPUFeatures();
  for (const runtime::CpuFeature& feature : runtime::CpuFeatures()) {
    ASSERT_TRUE(expected.contains(feature.name)) << feature.name;
    EXPECT_EQ(runtime::CpuHas(feature), expected.lookup(feature.name)) << feature.name;
  }
}

TEST(ResolveTargetTest, TheHostRunsItsOwnCodeAndNoLater) {
  ASSERT_OK_AND_ASSIGN(Target host, ResolveTarget(""));
  EXPECT_THAT(host.features, Contains("sse2"));
  EXPECT_GE(host.threads, 1);
  EXPECT_OK(CheckHostCanRun(host));
  host.features.emplace_back("future");
  EXPECT_THAT(CheckHostCanRun(host), StatusIs(_, HasSubstr("lacks: future;")));
}

TEST(ResolveTargetTest, ExplainsWhatItRefuses) {
  EXPECT_THAT(ResolveTarget("x86_64_v3"), StatusIs(_, HasSubstr("did you mean x86-64-v3?")));
  EXPECT_THAT(ResolveTarget("pentium3"), StatusIs(_, HasSubstr("unknown target 'pentium3'")));
  EXPECT_THAT(ResolveTarget("c"), StatusIs(_, HasSubstr("'hone compile', 'run' and 'tune'")));
  EXPECT_THAT(ResolveTarget("host", -2), StatusIs(_, HasSubstr("not -2")));
}

}  // namespace
}  // namespace hone::codegen
