#include "autotuner/measure/machine_limits.h"

#include <cmath>

#include "compiler/codegen/resolve_target.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "support/testing.h"

namespace hone::autotuner {
namespace {

TEST(MachineLimitsTest, TheLowerRoofDecides) {
  const MachineLimits limits{.flops_per_second = 100, .bytes_per_second = 10};
  EXPECT_DOUBLE_EQ(limits.RooflineSeconds(/*flops=*/500, /*bytes=*/20), 5);
  EXPECT_DOUBLE_EQ(limits.RooflineSeconds(/*flops=*/500, /*bytes=*/80), 8);
}

TEST(MachineLimitsTest, ProbesRunAtEachVectorWidth) {
  for (const auto& [cpu, threads] : {std::pair("x86-64-v2", 1), {"host", 1}, {"host", 2}}) {
    ASSERT_OK_AND_ASSIGN(const Target target, codegen::ResolveTarget(cpu, threads));
    ASSERT_OK_AND_ASSIGN(const MachineLimits limits, MeasureLimits(target));
    EXPECT_TRUE(std::isnormal(limits.flops_per_second));
    EXPECT_TRUE(std::isnormal(limits.bytes_per_second));
  }
}

}  // namespace
}  // namespace hone::autotuner
