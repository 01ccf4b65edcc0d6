#include "runtime/pool.h"

#include <sched.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xmmintrin.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <climits>
#include <filesystem>
#include <format>
#include <memory>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "runtime/system.h"
#include "runtime/topology.h"
#include "support/files.h"
#include "support/random.h"
#include "support/testing.h"

namespace hone::runtime {
namespace {

using OwnedPool = std::unique_ptr<HonePool, void (*)(HonePool*)>;

OwnedPool MakePool(int threads, bool pin = false) {
  HonePool* pool = nullptr;
  EXPECT_EQ(CreatePool(threads, pin, &pool, nullptr), HONE_OK);
  return {pool, pool->release};
}

// Runs a phase for each of `tasks`, calling body(phase, task, thread).
template <typename Body>
void RunPhases(HonePool& pool, const std::vector<int64_t>& tasks, Body body,
               Waits waits = nullptr) {
  std::vector<std::byte> scratch(pool.threads);
  const std::array<void*, 2> arguments = {&body, scratch.data()};
  const PhaseFunction function = [](void* const* pointers, const int64_t* phase, void* own,
                                    int64_t task) {
    (*static_cast<Body*>(pointers[0]))(
        *phase, task, static_cast<std::byte*>(own) - static_cast<std::byte*>(pointers[1]));
  };
  std::vector<int64_t> numbers(tasks.size());
  std::vector<Phase> phases;
  for (int64_t i = 0; i < std::ssize(tasks); ++i) {
    numbers[i] = i;
    phases.push_back({function, arguments.data(), &numbers[i], tasks[i]});
  }
  RunOn(pool, {phases.data(), phases.size(), scratch.data(), 1}, waits);
}

// Whether each task of a random job ran once, after the phase before, alone in its scratch.
bool RunsRandomJob(HonePool& pool, Random& random) {
  std::vector<int64_t> tasks(random.Below(12));
  std::vector<std::vector<int>> calls;
  for (int64_t& count : tasks) {
    count = random.Pick(std::array{0, 1, 2, 3, 7, 64, 511, 3001});
    calls.emplace_back(count);
  }
  std::vector<std::atomic<int64_t>> finished(tasks.size());
  std::vector<std::atomic<bool>> in_use(pool.threads);
  std::atomic<bool> right = true;
  RunPhases(pool, tasks, [&](int64_t phase, int64_t task, int64_t thread) {
    if (in_use[thread].exchange(true)) right = false;
    for (int64_t i = 0; i < phase; ++i) {
      if (finished[i] != tasks[i]) right = false;
    }
    if (task == 1 && phase % 4 == 0) sched_yield();
    ++calls[phase][task];
    ++finished[phase];
    in_use[thread] = false;
  });
  for (const std::vector<int>& phase : calls) {
    if (phase != std::vector<int>(phase.size(), 1)) return false;
  }
  return right;
}

// Calls body(task, thread) on all threads: no task ends until every thread has one.
template <typename Body>
void Gather(HonePool& pool, Body body) {
  std::atomic<int> arrived = 0;
  RunPhases(pool, {pool.threads}, [&](int64_t, int64_t task, int64_t thread) {
    body(task, thread);
    ++arrived;
    while (arrived < pool.threads) sched_yield();
  });
}

TEST(PoolTest, RunsEachTaskOnceAndPhasesInOrder) {
  Random random(1);
  for (const int threads : {1, 2, 3, 5, 16}) {
    const OwnedPool pool = MakePool(threads);
    for (int job = 0; job < 60; ++job) ASSERT_TRUE(RunsRandomJob(*pool, random)) << threads;
  }
}

// The marks are plain memory, so ThreadSanitizer checks the order too.
bool RunsRandomJobWithWaits(HonePool& pool, Random& random) {
  std::vector<int64_t> tasks(1 + random.Below(12));
  std::vector<std::vector<TaskRange>> ranges;
  std::vector<const TaskRange*> waits;
  std::vector<std::vector<int>> calls;
  for (int64_t before = 0; int64_t& count : tasks) {
    count = random.Pick(std::array{0, 1, 2, 3, 7, 7, 64, 64, 600});
    calls.emplace_back(count);
    ranges.emplace_back();
    for (int64_t task = 0; task < count; ++task) {
      const int64_t begin = random.Below(before + 1);
      ranges.back().push_back({static_cast<uint16_t>(begin),
                               static_cast<uint16_t>(std::min(begin + random.Below(4), before))});
    }
    waits.push_back(before > 0 && random.Chance(0.8) ? ranges.back().data() : nullptr);
    before = count;
  }
  std::atomic<bool> right = true;
  const auto expect_ended = [&](std::span<const int> marks) {
    if (std::ranges::count(marks, 1) != std::ssize(marks)) right = false;
  };
  RunPhases(
      pool, tasks,
      [&](int64_t phase, int64_t task, int64_t) {
        for (int64_t i = 0; i < phase - (waits[phase] != nullptr ? 1 : 0); ++i)
          expect_ended(calls[i]);
        if (waits[phase] != nullptr) {
          const auto [begin, end] = waits[phase][task];
          expect_ended(std::span(calls[phase - 1]).subspan(begin, end - begin));
        }
        if ((task + phase) % 5 == 0) sched_yield();
        ++calls[phase][task];
      },
      waits.data());
  for (const std::vector<int>& phase : calls) expect_ended(phase);
  return right;
}

TEST(PoolTest, ATaskStartsAfterThoseThatItWaitsFor) {
  Random random(1);
  for (const int threads : {1, 2, 3, 16, 64}) {
    const OwnedPool pool = MakePool(threads);
    for (int job = 0; job < 80; ++job)
      ASSERT_TRUE(RunsRandomJobWithWaits(*pool, random)) << threads;
  }
}

TEST(PoolTest, ATaskDoesNotWaitForOthers) {
  const std::array<TaskRange, 2> own = {{{0, 1}, {0, 1}}};
  const std::array<const TaskRange*, 2> waits = {nullptr, own.data()};
  std::atomic<bool> has_overtaken = false;
  RunPhases(
      *MakePool(2), {2, 2},
      [&](int64_t phase, int64_t task, int64_t) {
        if (phase == 1 && task == 0) has_overtaken = true;
        for (int turn = 0; phase == 0 && task == 1 && !has_overtaken && turn < 30'000; ++turn)
          std::this_thread::sleep_for(std::chrono::milliseconds(1));
        if (phase == 0 && task == 1) EXPECT_TRUE(has_overtaken);
      },
      waits.data());
}

TEST(PoolTest, SleepersWakeAndStartOnTheirOwnRanges) {
  const OwnedPool pool = MakePool(4);
  for (int round = 0; round < 3; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    Gather(*pool, [](int64_t task, int64_t thread) {
      EXPECT_EQ(task, thread);
      if (thread == 1) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    });
  }
}

TEST(PoolTest, OthersTakeOverFromAStalledThread) {
  const OwnedPool pool = MakePool(2);
  std::atomic<int> finished = 0;
  RunPhases(*pool, {100}, [&](int64_t, int64_t task, int64_t) {
    while (task == 0 && finished < 99) sched_yield();
    ++finished;
  });
  EXPECT_EQ(finished, 100);
}

TEST(PoolTest, CallersMayShareIt) {
  const OwnedPool pool = MakePool(3);
  std::array<std::jthread, 4> callers;
  for (uint64_t seed = 0; std::jthread& caller : callers) {
    caller = std::jthread([&pool, random = Random(++seed)]() mutable {
      for (int job = 0; job < 40; ++job) EXPECT_TRUE(RunsRandomJob(*pool, random));
    });
  }
}

TEST(PoolTest, ACallerNeverWaitsForABusyPool) {
  const OwnedPool pool = MakePool(2);
  RunPhases(*pool, {1}, [&](int64_t, int64_t, int64_t) {
    Random random(2);
    for (int job = 0; job < 5; ++job) EXPECT_TRUE(RunsRandomJob(*pool, random));
  });
}

TEST(PoolTest, AChildForkedDuringARunGetsThreadsOfItsOwn) {
  OwnedPool pool = MakePool(3);
  std::atomic<bool> running = false;
  std::atomic<bool> forked = false;
  const std::jthread other([&] {
    RunPhases(*pool, {1}, [&](int64_t, int64_t, int64_t) {
      running = true;
      while (!forked) sched_yield();
    });
  });
  while (!running) sched_yield();
  for (const bool runs : {true, false}) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(30);
      if (runs) Gather(*pool, [](int64_t, int64_t) {});
      pool.reset();
      _exit(0);
    }
    int status = -1;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
  }
  forked = true;
}

TEST(PoolTest, FlushesDenormalsOnlyWhileRunning) {
  const auto is_flushed = [] {
    const volatile float tiny = 1e-30F;
    const volatile float product = tiny * 1e-10F;
    return product == 0;
  };
  for (const int threads : {1, 3}) {
    const OwnedPool pool = MakePool(threads);
    const unsigned before = _mm_getcsr();
    Gather(*pool, [&](int64_t, int64_t) { EXPECT_TRUE(is_flushed()); });
    EXPECT_EQ(_mm_getcsr(), before);
    EXPECT_FALSE(is_flushed());
  }
}

TEST(PoolTest, PinsOnlyWorkersAndOnlyOnRequest) {
  const auto allowed_cpus = [] {
    cpu_set_t mask;
    return sched_getaffinity(0, sizeof(mask), &mask) == 0 ? CPU_COUNT(&mask) : -1;
  };
  const int all = allowed_cpus();
  for (const bool pin : {false, true}) {
    Gather(*MakePool(3, pin), [&](int64_t, int64_t thread) {
      EXPECT_EQ(allowed_cpus(), pin && thread != 0 ? 1 : all);
      if (pin && thread != 0) EXPECT_EQ(AvailableThreads(), 1);
    });
  }
}

TEST(SystemTest, FindsTheTightestCgroupQuota) {
  const std::string root = testing::TempDir() + "cgroup";
  for (const char* folder : {"", "/a", "/a/b", "/free", "/cpu", "/cpu/tiny"}) {
    ASSERT_EQ(mkdir((root + folder).c_str(), 0700), 0);
  }
  ASSERT_OK(WriteFile(root + "/a/cpu.max", "350000 100000\n"));
  ASSERT_OK(WriteFile(root + "/a/b/cpu.max", "800000 100000\n"));
  ASSERT_OK(WriteFile(root + "/free/cpu.max", "max 100000\n"));
  ASSERT_OK(WriteFile(root + "/cpu/cpu.cfs_quota_us", "100000\n"));
  ASSERT_OK(WriteFile(root + "/cpu/cpu.cfs_period_us", "20000\n"));
  ASSERT_OK(WriteFile(root + "/cpu/tiny/cpu.cfs_quota_us", "1000\n"));
  ASSERT_OK(WriteFile(root + "/cpu/tiny/cpu.cfs_period_us", "20000\n"));
  const auto limit = [&](std::string_view membership) {
    const std::string path = root + "/membership";
    EXPECT_OK(WriteFile(path, membership));
    return CgroupCpuLimit(path.c_str(), root.c_str());
  };
  EXPECT_EQ(limit("0::/a/b\n"), 3);
  EXPECT_EQ(limit("0::/free\n"), INT_MAX);
  EXPECT_EQ(limit("3:cpuset:/tiny\n2:cpu,cpuacct:/docker/unseen\n0::/\n"), 5);
  EXPECT_EQ(limit("1:cpu:/tiny\n"), 1);
  EXPECT_EQ(limit("nonsense"), INT_MAX);
}

// Two nodes whose cores alternate, of two caches of two cores each. CPU n + 8 is n's sibling.
std::string WriteDevices() {
  std::string root = testing::TempDir() + "devices";
  const auto write = [&](const std::filesystem::path& name, const std::string& text) {
    std::filesystem::create_directories(root / name.parent_path());
    EXPECT_OK(WriteFile(root / name, text + "\n"));
  };
  write("node/online", "0,2");
  write("node/node0/cpulist", "0,2,4,6,8,10,12,14");
  write("node/node2/cpulist", "1,3,5,7-7,9,11,13,15");
  for (int cpu = 0; cpu < 16; ++cpu) {
    const int core = cpu % 8;
    write(std::format("cpu/cpu{}/topology/thread_siblings_list", cpu),
          std::format("{},{}", core, core + 8));
    write(std::format("cpu/cpu{}/cache/index3/shared_cpu_list", cpu),
          std::format("{},{}", core % 4, core % 4 + 4));
  }
  return root;
}

TEST(TopologyTest, ThreadsTakeWholeCoresFirstAndStayNearEachOther) {
  using testing::ElementsAre;
  using testing::FieldsAre;
  const std::string devices = WriteDevices();
  std::vector<int> order;
  const auto arrange = [&](const std::vector<int>& numbers, const std::string& root) {
    std::vector<Cpu> cpus;
    for (const int number : numbers) cpus.push_back({.number = number});
    const Topology topology = ArrangeCpus(cpus, root.c_str());
    order.clear();
    for (const Cpu& cpu : cpus) order.push_back(cpu.number);
    return topology;
  };
  EXPECT_THAT(arrange({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, devices),
              FieldsAre(8, 4, 2));
  EXPECT_THAT(order, ElementsAre(0, 4, 2, 6, 1, 5, 3, 7, 8, 12, 10, 14, 9, 13, 11, 15));
  // A mask may hold only the second CPU of a core.
  EXPECT_THAT(arrange({2, 10, 12}, devices), FieldsAre(2, 2, 1));
  EXPECT_THAT(order, ElementsAre(12, 2, 10));
  EXPECT_THAT(arrange({0, 8, 9}, devices + "/missing"), FieldsAre(3, 1, 1));
}

TEST(SystemTest, LargeMappingsStartOnAHugePage) {
  constexpr size_t kBytes = 3'000'001;
  std::byte* pages = MapPages(kBytes);
  ASSERT_NE(pages, nullptr);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(pages) % kHugePageBytes, 0);
  EXPECT_EQ(pages[kBytes - 1], std::byte{0});
  UnmapPages(pages, kBytes);
}

}  // namespace
}  // namespace hone::runtime
