#include "compiler/driver/memory_plan.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "support/random.h"
#include "support/testing.h"

namespace hone::driver {
namespace {

std::vector<Lifetime> RandomLifetimes(Random& random, int steps) {
  std::vector<Lifetime> buffers(random.Below(3 * int64_t{steps}));
  for (Lifetime& buffer : buffers) {
    buffer.bytes = random.Below(int64_t{1} << random.Below(20));
    buffer.first = static_cast<int>(random.Below(steps));
    buffer.last = buffer.first + static_cast<int>(random.Below(random.Chance(0.1) ? steps : 3));
  }
  return buffers;
}

TEST(PlanMemoryTest, LiveBuffersNeverOverlap) {
  Random random(1);
  for (int round = 0; round < 300; ++round) {
    const std::vector<Lifetime> buffers = RandomLifetimes(random, 1 + round % 50);
    const MemoryPlan plan = PlanMemory(buffers);
    ASSERT_EQ(plan.offsets.size(), buffers.size());
    for (size_t a = 0; a < buffers.size(); ++a) {
      ASSERT_EQ(plan.offsets[a] % kBufferAlignment, 0);
      ASSERT_GE(plan.offsets[a], 0);
      ASSERT_LE(plan.offsets[a] + buffers[a].bytes, plan.arena_bytes);
      for (size_t b = 0; b < a; ++b) {
        const bool together = std::max(buffers[a].first, buffers[b].first) <=
                              std::min(buffers[a].last, buffers[b].last);
        const bool overlap =
            std::max(plan.offsets[a], plan.offsets[b]) <
            std::min(plan.offsets[a] + buffers[a].bytes, plan.offsets[b] + buffers[b].bytes);
        ASSERT_FALSE(together && overlap) << "round " << round << ": " << a << " and " << b;
      }
    }
  }
}

TEST(PlanMemoryTest, ALongChainNeedsTwoBuffers) {
  std::vector<Lifetime> chain(200'000);
  for (int step = 0; Lifetime& buffer : chain) {
    buffer = {.bytes = 1000, .first = step, .last = step + 1};
    ++step;
  }
  EXPECT_EQ(PlanMemory(chain).arena_bytes, 2 * 1024);
}

TEST(PlanMemoryTest, PrefersWhatWasFreedLast) {
  // The second buffer lives throughout, and keeps the other two apart.
  for (const int later : {0, 2}) {
    std::vector<Lifetime> buffers = {{64, 0, 1}, {64, 0, 9}, {64, 0, 1}, {64, 5, 5}};
    buffers[later].last = 2;
    const MemoryPlan plan = PlanMemory(buffers);
    EXPECT_EQ(plan.offsets[3], plan.offsets[later]);
  }
}

TEST(PlanMemoryTest, TakesTheWarmEndOfAMergedGap) {
  const std::vector<Lifetime> buffers = {{640, 0, 0}, {64, 0, 1}, {64, 2, 2}};
  const MemoryPlan plan = PlanMemory(buffers);
  EXPECT_EQ(plan.offsets[2], plan.offsets[1]);
}

TEST(PlanMemoryTest, MergesGapsAndGrowsByTheShortfallOnly) {
  const std::vector<Lifetime> buffers = {{64, 0, 0}, {64, 0, 0}, {64, 0, 0}, {256, 1, 1}};
  EXPECT_EQ(PlanMemory(buffers).arena_bytes, 256);
}

}  // namespace
}  // namespace hone::driver
