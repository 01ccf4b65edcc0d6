#include "compiler/codegen/gpu/preludes.h"

#include <string_view>

#include "absl/strings/str_cat.h"

namespace hone::codegen {
namespace {

constexpr std::string_view kSmallTypes = R"(typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned int u32;
)";

// NVRTC has no headers, so float16 and tensor cores are written in PTX.
constexpr std::string_view kCuda = R"(typedef long long i64;
typedef unsigned long long u64;
#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads, 1)
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define BLOCK ((int)blockIdx.x)
#define THREAD ((int)threadIdx.x)
#define BARRIER __syncthreads()
#define ZERO(type) (type{})
#define DIVIDE(a, b) ((a) / (b))
#define ROOT(x) sqrt(x)
#define as_float(x) __uint_as_float(x)
#define as_uint(x) __float_as_uint(x)
#define as_double(x) __longlong_as_double((i64)(x))
#define as_ulong(x) ((u64)__double_as_longlong(x))
#ifdef __CUDA_ARCH__
FUNCTION float from_float16(u16 bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}
FUNCTION u16 to_float16(float x) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
#define MMA(shape_and_types, c, a, b) \
  asm volatile("mma.sync.aligned." shape_and_types \
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"((c)[0]), "+f"((c)[1]), "+f"((c)[2]), "+f"((c)[3]) \
      : "r"((a)[0]), "r"((a)[1]), "r"((a)[2]), "r"((a)[3]), "r"((b)[0]), "r"((b)[1]))
#define MMA_FLOAT16(c, a, b) MMA("m16n8k16.row.col.f32.f16.f16.f32", c, a, b)
#define MMA_TF32(c, a, b) MMA("m16n8k8.row.col.f32.tf32.tf32.f32", c, a, b)
#define MMA_BYTES(A, B, c, a, b) \
  asm volatile("mma.sync.aligned.m16n8k32.row.col.s32." #A "." #B ".s32" \
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+r"((c)[0]), "+r"((c)[1]), "+r"((c)[2]), "+r"((c)[3]) \
      : "r"((a)[0]), "r"((a)[1]), "r"((a)[2]), "r"((a)[3]), "r"((b)[0]), "r"((b)[1]))
// A copy of no bytes reads nothing, and fills with zeros.
#define COPY(bytes, to, from, is_valid) \
  asm volatile("cp.async.ca.shared.global [%0], [%1], " #bytes ", %2;" \
      :: "r"((u32)__cvta_generic_to_shared(to)), "l"(__cvta_generic_to_global(from)), \
         "r"((is_valid) ? bytes : 0) : "memory")
#define AWAIT_COPIES(left) \
  asm volatile("cp.async.commit_group; cp.async.wait_group " #left ";" ::: "memory")
#endif
)";

constexpr std::string_view kOpenCl = R"(typedef long i64;
typedef unsigned long u64;
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#define KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define FUNCTION static inline
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local
#define BLOCK ((int)get_group_id(0))
#define THREAD ((int)get_local_id(0))
#if defined(__x86_64__) || defined(__aarch64__)
// With only one, PoCL 7 miscompiles some branches that differ from thread to thread.
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE); barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#else
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#endif
#define ZERO(type) ((type)(0))
#ifdef CORRECT_DIVISION
FUNCTION float refined(float guess, float residual, float slope) {
  const float better = guess + residual / slope;
  return residual != 0 && isfinite(better) ? better : guess;
}
FUNCTION float DIVIDE(float a, float b) {
  const float guess = a / b;
  return refined(guess, fma(-guess, b, a), b);
}
FUNCTION float ROOT(float x) {
  const float guess = sqrt(x);
  return refined(guess, fma(-guess, guess, x), 2 * guess);
}
#else
#define DIVIDE(a, b) ((a) / (b))
#define ROOT(x) sqrt(x)
#endif
FUNCTION float from_float16(u16 bits) { return vload_half(0, (const __private half*)&bits); }
FUNCTION u16 to_float16(float x) {
  u16 bits;
  vstore_half_rte(x, 0, (__private half*)&bits);
  return bits;
}
)";

constexpr std::string_view kBrainFloats =
    R"(FUNCTION float from_bfloat16(u16 bits) { return as_float((u32)bits << 16); }
FUNCTION u16 to_bfloat16(float x) {
  return (u16)(x != x ? 0x7fc0u : (as_uint(x) + 0x7fffu + (as_uint(x) >> 16 & 1u)) >> 16);
}
)";

// Four bytes by four bytes, each unsigned or signed, plus a sum that wraps.
constexpr std::string_view kDotProducts = R"(#ifdef __CUDA_ARCH__
#define DOT(name, types, A, B) FUNCTION i32 name(u32 a, u32 b, i32 sum) { \
  asm("dp4a." types " %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b)); \
  return sum; \
}
#elif defined(__OPENCL_VERSION__) && defined(__x86_64__)
// PoCL 7 miscompiles the integer form for AVX-512. These floats are exact.
#define BYTES(T, x) (float4)((T)x, (T)(x >> 8), (T)(x >> 16), (T)(x >> 24))
#define DOT(name, types, A, B) FUNCTION i32 name(u32 a, u32 b, i32 sum) { \
  return (i32)((u32)sum + (u32)(i32)dot(BYTES(A, a), BYTES(B, b))); \
}
#else
#define DOT(name, types, A, B) FUNCTION i32 name(u32 a, u32 b, i32 sum) { \
  return (i32)((u32)sum + (u32)((A)a * (B)b + (A)(a >> 8) * (B)(b >> 8) + \
      (A)(a >> 16) * (B)(b >> 16) + (A)(a >> 24) * (B)(b >> 24))); \
}
#endif
DOT(dot_us, "u32.s32", u8, i8)
DOT(dot_ss, "s32.s32", i8, i8)
DOT(dot_uu, "u32.u32", u8, u8)
)";

}  // namespace

std::string Prelude(GpuApi api) {
  return absl::StrCat("#ifndef HONE_PRELUDE\n#define HONE_PRELUDE\n", kSmallTypes,
                      api == GpuApi::kCuda ? kCuda : kOpenCl, kBrainFloats, kDotProducts,
                      "#endif\n");
}

}  // namespace hone::codegen
