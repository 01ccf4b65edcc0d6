// A database's definitions come from outside, so any text must parse to a sound workload or fail.
#include "compiler/tensor/parse_workload.h"

#include <string>
#include <vector>

#include "compiler/loop/cost.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/space.h"
#include "compiler/tensor/canonicalize.h"
#include "support/testing.h"
#include "tests/schedules/random_workload.h"

namespace hone {
namespace {

std::vector<Workload> StaticWorkloads(int count) {
  Random random(1);
  std::vector<Workload> workloads;
  while (std::ssize(workloads) < count) {
    const Workload workload = Canonicalize(RandomExample(random).workload);
    if (workload.symbol_count == 0) workloads.push_back(workload);
  }
  return workloads;
}

TEST(ParseWorkloadTest, GivesBackTheSameExpressions) {
  for (const Workload& workload : StaticWorkloads(200)) {
    ASSERT_OK_AND_ASSIGN(const Workload parsed, ParseWorkload(ToString(workload)));
    for (size_t i = 0; i < workload.stages.size(); ++i) {
      EXPECT_TRUE(parsed.stages[i].values == workload.stages[i].values) << ToString(workload);
      EXPECT_TRUE(parsed.stages[i].extents == workload.stages[i].extents) << ToString(workload);
    }
  }
}

TEST(ParseWorkloadTest, DamagedTextIsRefusedOrCanBeEstimated) {
  Random random(2);
  int refused = 0;
  for (const Workload& workload : StaticWorkloads(50)) {
    const schedule::Trace trace = *schedule::DeriveSchedule(workload, Target());
    for (int attempt = 0; attempt < 60; ++attempt) {
      std::string text = ToString(workload);
      const std::string piece = text.substr(random.Below(std::ssize(text)), random.Below(3));
      text.replace(random.Below(std::ssize(text)), random.Below(3), piece);
      const absl::StatusOr<Workload> parsed = ParseWorkload(text);
      refused += parsed.ok() ? 0 : 1;
      if (!parsed.ok()) continue;
      if (const auto lowered = schedule::Lower(*parsed, trace); lowered.ok()) {
        EXPECT_GT(loop::EstimateCost(lowered->kernel, Target()).seconds, 0) << text;
      }
    }
  }
  EXPECT_GT(refused, 2000);
  const std::string start = "hone-workload 1\nsymbols 0\noutput t0: float32[]\ns0: t0 = ";
  EXPECT_OK(ParseWorkload(start + "(1f + 2f)\n"));
  EXPECT_FALSE(ParseWorkload(start + "(1f + 2)\n").ok());
  EXPECT_FALSE(ParseWorkload(start + std::string(1'000'000, '(')).ok());
}

}  // namespace
}  // namespace hone
