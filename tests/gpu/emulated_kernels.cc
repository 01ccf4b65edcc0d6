#include "tests/gpu/emulated_kernels.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

// NOLINTBEGIN: these are CUDA's names, and generated code.
namespace cuda {

struct {
  unsigned x;
} blockIdx, threadIdx;
struct alignas(8) float2 {
  float x, y;
};
struct alignas(16) float4 {
  float x, y, z, w;
};
using std::exp, std::fma, std::max, std::min;
void __syncthreads();

#define __global__
#define __device__
#define __forceinline__ inline
#define __shared__ static
#define __launch_bounds__(...)
#define __uint_as_float(x) std::bit_cast<float>(x)
#define __float_as_uint(x) std::bit_cast<unsigned>(x)
#define COPY(bytes, to, from, is_valid) \
  ((is_valid) ? std::memcpy(to, from, bytes) : std::memset(to, 0, bytes))
#define AWAIT_COPIES(left)
namespace tiny_cnn {
#include "tests/gpu/tiny_cnn.cu.inc"
}
#undef KERNEL
#define KERNEL(threads) static void
namespace growing {
using namespace tiny_cnn;
#include "tests/gpu/growing.cu.inc"
}  // namespace growing

}  // namespace cuda
// NOLINTEND

namespace hone {
namespace {

struct Fiber {
  ucontext_t context;
  bool is_done;
  std::array<char, 64 << 10> stack;
};

// The block that is running.
struct {
  ucontext_t scheduler;
  std::vector<std::unique_ptr<Fiber>> fibers;
  std::function<void()> body;
} running;

template <typename... Pointers>
EmulatedKernel Adapt(std::string_view network, std::string_view name, unsigned threads,
                     void (*function)(Pointers...)) {
  return {name,
          threads,
          sizeof...(Pointers),
          [function](std::span<void* const> arguments) {
            [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
              // NOLINTNEXTLINE(bugprone-bitwise-pointer-cast): some are sizes, and no pointers.
              function(std::bit_cast<Pointers>(arguments[kIndex])...);
            }(std::index_sequence_for<Pointers...>());
          },
          (size_t{std::is_integral_v<Pointers>} + ...),
          network};
}

void RunBlock(unsigned threads) {
  while (running.fibers.size() < threads) running.fibers.push_back(std::make_unique<Fiber>());
  for (const std::unique_ptr<Fiber>& fiber : std::span(running.fibers).first(threads)) {
    getcontext(&fiber->context);
    fiber->context.uc_stack = {.ss_sp = fiber->stack.data(), .ss_size = fiber->stack.size()};
    fiber->context.uc_link = &running.scheduler;
    fiber->is_done = false;
    makecontext(
        &fiber->context,
        [] {
          running.body();
          running.fibers[cuda::threadIdx.x]->is_done = true;
        },
        0);
  }
  // Each thread runs up to its next barrier. PoCL takes them upwards, so this goes downwards.
  while (!running.fibers[0]->is_done) {
    for (unsigned thread = threads; thread-- > 0;) {
      cuda::threadIdx.x = thread;
      swapcontext(&running.scheduler, &running.fibers[thread]->context);
      if (running.fibers[thread]->is_done != running.fibers[threads - 1]->is_done) std::abort();
    }
  }
}

}  // namespace

const EmulatedKernel* FindEmulatedKernel(std::string_view network, std::string_view name) {
  static const std::vector<EmulatedKernel> kKernels = {
#include "tests/gpu/growing_kernels.inc"
#include "tests/gpu/tiny_cnn_kernels.inc"
  };
  const auto found = std::ranges::find_if(kKernels, [&](const EmulatedKernel& kernel) {
    return kernel.network == network && kernel.name == name;
  });
  return found == kKernels.end() ? nullptr : &*found;
}

void RunGrid(const EmulatedKernel& kernel, unsigned blocks, std::span<void* const> arguments) {
  running.body = [&] { kernel.run_thread(arguments); };
  for (cuda::blockIdx.x = 0; cuda::blockIdx.x < blocks; ++cuda::blockIdx.x)
    RunBlock(kernel.threads);
}

}  // namespace hone

void cuda::__syncthreads() {  // NOLINT
  swapcontext(&hone::running.fibers[threadIdx.x]->context, &hone::running.scheduler);
}
