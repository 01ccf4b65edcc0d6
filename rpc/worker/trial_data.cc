#include "rpc/worker/trial_data.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstring>

#include "runtime/phase.h"
#include "runtime/processor.h"
#include "support/status.h"

namespace hone::rpc {
namespace {

constexpr size_t kLineBytes = 64;

template <typename Make>
absl::Status Fill(Memory memory, Make make) {
  constexpr size_t kWidth = sizeof(make());
  for (size_t offset = 0; offset + kWidth <= memory.size(); offset += kWidth) {
    const auto value = make();
    std::memcpy(&memory[offset], &value, kWidth);
  }
  return absl::OkStatus();
}

// Whole cache lines, so that no two threads share one.
Memory ShareOf(Memory memory, size_t share, size_t shares) {
  const size_t lines = (memory.size() + kLineBytes - 1) / kLineBytes;
  const auto edge = [&](size_t i) {
    return std::min(memory.size(), lines * i / shares * kLineBytes);
  };
  return memory.subspan(edge(share), edge(share + 1) - edge(share));
}

#if defined(__x86_64__)
[[gnu::target("clflushopt")]] void Flush(Memory memory) {
  // The older instruction waits for each line in turn.
  const bool unordered = __builtin_cpu_supports("clflushopt");
  for (size_t offset = 0; offset < memory.size(); offset += kLineBytes) {
    unordered ? _mm_clflushopt(&memory[offset]) : _mm_clflush(&memory[offset]);
  }
  _mm_mfence();
}
#elif defined(__aarch64__)
void Flush(Memory memory) {
  for (size_t offset = 0; offset < memory.size(); offset += kLineBytes) {
    asm volatile("dc civac, %0" : : "r"(&memory[offset]) : "memory");
  }
  asm volatile("dsb ish" : : : "memory");
}
#endif

void Touch(Memory memory, bool write) {
  for (size_t offset = 0; offset < memory.size(); offset += kLineBytes) {
    volatile std::byte& first = memory[offset];
    const std::byte value = first;
    if (write) first = value;
  }
}

struct Arrangement {
  const CacheState* state = nullptr;
  int threads = 1;
  std::atomic<int> arrived = 0;
};

void ArrangeShare(void* const* arguments, const int64_t* /*symbols*/, void* /*scratch*/,
                  int64_t task) {
  Arrangement& job = *static_cast<Arrangement*>(arguments[0]);
  // Otherwise the caller would take the shares of threads that are still waking. The wait is
  // bounded because there may be more threads than cores.
  const auto limit = std::chrono::steady_clock::now() + std::chrono::milliseconds(1);
  ++job.arrived;
  while (job.arrived < job.threads && std::chrono::steady_clock::now() < limit) runtime::Relax();

  for (const Memory memory : job.state->flushed) Flush(ShareOf(memory, task, job.threads));
  Touch(job.state->scrub, /*write=*/false);
  for (const Memory memory : job.state->written) {
    Touch(ShareOf(memory, task, job.threads), /*write=*/true);
  }
}

}  // namespace

absl::Status FillRandomly(Memory memory, HoneDataType type, float low, float high,
                          const IntegerRange& integers, Random& random) {
  const auto real = [&] { return static_cast<float>(random.Uniform(low, high)); };
  if (integers.least > integers.most) return InvalidError("a range of integers is empty");
  const auto whole = [&] { return DrawInteger(integers, random); };
  if (type.code == HONE_FLOAT) {
    if (type.bits == 16) return Fill(memory, [&] { return static_cast<_Float16>(real()); });
    if (type.bits == 32) return Fill(memory, real);
    if (type.bits == 64) return Fill(memory, [&] { return random.Uniform(low, high); });
  } else if (type.code == HONE_BFLOAT) {
    return Fill(memory,
                [&] { return static_cast<uint16_t>(std::bit_cast<uint32_t>(real()) >> 16U); });
  } else {
    if (type.bits == 8) return Fill(memory, [&] { return static_cast<uint8_t>(whole()); });
    if (type.bits == 16) return Fill(memory, [&] { return static_cast<uint16_t>(whole()); });
    if (type.bits == 32) return Fill(memory, [&] { return static_cast<uint32_t>(whole()); });
    if (type.bits == 64) return Fill(memory, whole);
  }
  return InvalidError("no element type has code ", type.code, " and ", type.bits, " bits");
}

absl::Status ArrangeCaches(const CacheState& state, host::ThreadPool& pool) {
  Arrangement job = {.state = &state, .threads = pool.threads()};
  const std::array<void*, 1> arguments = {&job};
  const runtime::Phase phase = {
      .function = ArrangeShare, .arguments = arguments.data(), .tasks = job.threads};
  return pool.Run({&phase, 1});
}

}  // namespace hone::rpc
