// Right and wrong ways to compute y[i] = sqrt(x[i]) for 64 floats, as phase functions.
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <cstdint>

namespace {

void Roots(void* const* arguments, int count, float factor) {
  for (int i = 0; i < count; ++i) {
    static_cast<float*>(arguments[1])[i] = factor * std::sqrt(static_cast<float*>(arguments[0])[i]);
  }
}

}  // namespace

extern "C" {

void Right(void* const* arguments, const int64_t*, void*, int64_t) { Roots(arguments, 64, 1); }

void Inexact(void* const* arguments, const int64_t*, void*, int64_t) {
  Roots(arguments, 64, 1.001F);
}

void Incomplete(void* const* arguments, const int64_t*, void*, int64_t) { Roots(arguments, 63, 1); }

// Wrong only on inputs for which the definition gives no NaN.
void RightIfAnyIsNegative(void* const* arguments, const int64_t*, void*, int64_t) {
  bool negative = false;
  for (int i = 0; i < 64; ++i) negative |= static_cast<float*>(arguments[0])[i] < 0;
  Roots(arguments, 64, negative ? 1 : 2);
}

void Crash(void* const*, const int64_t*, void*, int64_t) { raise(SIGSEGV); }

void Hang(void* const*, const int64_t*, void*, int64_t) {
  while (true) pause();
}

void Interrupt(void* const*, const int64_t*, void*, int64_t) { raise(SIGINT); }

// As when the tuner is killed while a candidate hangs.
void KillParentAndHang(void* const*, const int64_t*, void*, int64_t) {
  kill(getppid(), SIGKILL);
  while (true) pause();
}
}
