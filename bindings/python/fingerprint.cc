// Fingerprints of weights at the speed of memory, on the threads that run the model. Python loads
// it.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>

#include "runtime/pool.h"

namespace {

constexpr int64_t kBlockBytes = 4096;
constexpr int64_t kBlocksInTask = 64;

using Block = std::array<uint64_t, kBlockBytes / sizeof(uint64_t)>;

// A bijection in which each bit affects all.
constexpr uint64_t Scrambled(uint64_t bits) {
  for (int round = 0; round < 3; ++round) bits = (bits ^ (bits >> 31U)) * 0x9e3779b97f4a7c15U;
  return bits;
}

alignas(64) constexpr Block kKeys = [] {
  Block keys = {};
  for (uint64_t place = 0; uint64_t& key : keys) key = Scrambled(++place);
  return keys;
}();

// Like the hash NH, it misses a given change about once in 2^32 choices of keys.
[[gnu::target_clones("avx512f", "avx2", "default")]] uint64_t HashBlock(const char* bytes) {
  uint64_t sum = 0;
  for (const uint64_t key : kKeys) {
    uint64_t word = 0;
    std::memcpy(&word, bytes, sizeof word);
    bytes += sizeof word;
    word += key;
    sum += (word & UINT32_MAX) * (word >> 32U);
  }
  return sum;
}

struct Regions {
  int64_t count;
  const char* const* starts;
  const int64_t* sizes;
  const int64_t* first_blocks;  // Of each, and then the number of all.
  uint64_t* fingerprints;
};

void HashTask(void* const* arguments, const int64_t* /*symbols*/, void* /*scratch*/, int64_t task) {
  const auto& [count, starts, sizes, first_blocks, fingerprints] =
      *static_cast<const Regions*>(arguments[0]);
  const int64_t end = std::min((task + 1) * kBlocksInTask, first_blocks[count]);
  for (int64_t block = task * kBlocksInTask; block < end;) {
    const int64_t region =
        std::upper_bound(first_blocks, first_blocks + count, block) - first_blocks - 1;
    uint64_t sum = 0;
    for (; block < std::min(end, first_blocks[region + 1]); ++block) {
      const int64_t offset = (block - first_blocks[region]) * kBlockBytes;
      const char* bytes = starts[region] + offset;
      std::array<char, kBlockBytes> padded;  // NOLINT(*-member-init): most blocks are whole.
      if (const int64_t left = sizes[region] - offset; left < kBlockBytes) {
        std::fill(std::copy_n(bytes, left, padded.begin()), padded.end(), 0);
        bytes = padded.data();
      }
      sum += Scrambled(HashBlock(bytes) + Scrambled(offset));
    }
    std::atomic_ref(fingerprints[region]).fetch_add(sum, std::memory_order_relaxed);
  }
}

}  // namespace

// `first_blocks` is room for `count` + 1 numbers. With no pool, the caller does the work.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] void hone_fingerprint(HonePool* pool, int64_t count,
                                                                const char* const* starts,
                                                                const int64_t* sizes,
                                                                int64_t* first_blocks,
                                                                uint64_t* fingerprints) {
  first_blocks[0] = 0;
  for (int64_t i = 0; i < count; ++i) {
    first_blocks[i + 1] = first_blocks[i] + (sizes[i] + kBlockBytes - 1) / kBlockBytes;
    fingerprints[i] = 0;
  }
  Regions regions = {count, starts, sizes, first_blocks, fingerprints};
  void* const argument = &regions;
  const hone::runtime::Phase phase = {
      .function = HashTask,
      .arguments = &argument,
      .tasks = (first_blocks[count] + kBlocksInTask - 1) / kBlocksInTask};
  if (pool != nullptr) return pool->run(pool, {.phases = &phase, .phase_count = 1});
  for (int64_t task = 0; task < phase.tasks; ++task) HashTask(&argument, nullptr, nullptr, task);
}
