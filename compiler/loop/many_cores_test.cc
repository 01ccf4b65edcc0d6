#include "compiler/loop/many_cores.h"

#include <vector>

#include "support/testing.h"

namespace hone::loop {
namespace {

double MakespanOf(const std::vector<ReplayedPhase>& phases, int threads) {
  return Makespan(phases, threads);
}

TEST(MakespanTest, ThreadsKeepTheirOwnSharesAndThenStealFromTheBack) {
  EXPECT_EQ(MakespanOf({}, 4), 0);
  EXPECT_EQ(MakespanOf({{.tasks = {1, 2, 3}}}, 1), 6);
  EXPECT_EQ(MakespanOf({{.tasks = {1, 2, 3}}}, 64), 3);
  EXPECT_EQ(MakespanOf({{.tasks = std::vector<double>(17, 1)}}, 16), 2);
  // The second thread is free at 3, and takes the 4 before the 1.
  EXPECT_EQ(MakespanOf({{.tasks = {5, 1, 4, 1, 1, 1}}}, 2), 7);
}

TEST(MakespanTest, APhaseWaitsForItsOpeningItsTasksAndMemory) {
  const ReplayedPhase first = {.tasks = {1, 5}};
  EXPECT_EQ(MakespanOf({first, {.tasks = {5, 1}, .opening = 1}}, 2), 11);
  EXPECT_EQ(MakespanOf({first, {.tasks = {5, 1}, .waits = {{0, 1}, {1, 2}}, .opening = 1}}, 2), 7);
  EXPECT_EQ(MakespanOf({first, {.tasks = {5, 1}, .waits = {{0, 2}, {1, 2}}, .opening = 1}}, 2), 10);
  EXPECT_EQ(MakespanOf({first, {.tasks = {5, 1}, .least = 20}}, 2), 25);
}

TEST(MemoryCrowdingTest, EachNodeBringsItsOwnChannels) {
  EXPECT_EQ(MemoryCrowding({.threads = 2}), 1);
  EXPECT_GT(MemoryCrowding({.threads = 64}), MemoryCrowding({.threads = 32}));
  EXPECT_EQ(MemoryCrowding({.threads = 64, .cores_for_each_node = 32}),
            MemoryCrowding({.threads = 32}));
}

}  // namespace
}  // namespace hone::loop
