// The few instructions that the runtime needs and C++ lacks, for each architecture.
#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace hone::runtime {

#if defined(__x86_64__)

// Round to nearest, trap on nothing, and take denormal results and operands as zero.
inline constexpr uint64_t kKernelFloatMode = _MM_MASK_MASK | _MM_FLUSH_ZERO_ON | 0x40;

inline uint64_t GetFloatMode() { return _mm_getcsr(); }
inline void SetFloatMode(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }

// One step of a spinning wait.
inline void Relax() { _mm_pause(); }

#elif defined(__aarch64__)

inline constexpr uint64_t kKernelFloatMode = uint64_t{1} << 24U;  // FPCR.FZ alone.

inline uint64_t GetFloatMode() { return __builtin_arm_rsr64("fpcr"); }
inline void SetFloatMode(uint64_t mode) { __builtin_arm_wsr64("fpcr", mode); }

// YIELD does nothing on a core with one thread, but this waits for the pipeline to drain.
inline void Relax() { asm volatile("isb"); }

#endif

// Kernels round and flush alike, whatever the caller had chosen.
class KernelFloatMode {
 public:
  KernelFloatMode() { SetFloatMode(kKernelFloatMode); }
  KernelFloatMode(const KernelFloatMode&) = delete;
  KernelFloatMode& operator=(const KernelFloatMode&) = delete;
  ~KernelFloatMode() { SetFloatMode(saved_); }

 private:
  uint64_t saved_ = GetFloatMode();
};

}  // namespace hone::runtime
