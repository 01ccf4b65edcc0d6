#include "runtime/thread.h"

#include <dlfcn.h>

#include <cerrno>
#include <csignal>
#include <initializer_list>

// Since glibc 2.34 these are in libc. Before, they are there only if libpthread is loaded, and if
// it is not, libc's own loader can fetch it. That one is private, but those releases are final.
#pragma weak pthread_create
#pragma weak pthread_join
extern "C" {
[[gnu::weak]] void* LibcDlopen(const char* name, unsigned mode) asm("__libc_dlopen_mode");
[[gnu::weak]] void* LibcDlsym(void* library, const char* name) asm("__libc_dlsym");
}

namespace hone::runtime {
namespace {

template <typename Function>
Function* FindInLibpthread(Function* linked, const char* name) {
  if (linked != nullptr || LibcDlopen == nullptr || LibcDlsym == nullptr) return linked;
  constexpr unsigned kAsDlopen = 0x80000000;
  void* library = LibcDlopen("libpthread.so.0", kAsDlopen | RTLD_NOW);
  return library == nullptr ? nullptr : reinterpret_cast<Function*>(LibcDlsym(library, name));
}

}  // namespace

int Thread::Start(void* (*function)(void*), void* argument) {
  const auto create = FindInLibpthread(pthread_create, "pthread_create");
  join_ = FindInLibpthread(pthread_join, "pthread_join");
  if (create == nullptr || join_ == nullptr) return ENOSYS;

  sigset_t blocked;
  sigfillset(&blocked);
  // Crash handlers and profilers must still see the thread.
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&blocked, signal);
  sigset_t previous;
  sigprocmask(SIG_SETMASK, &blocked, &previous);
  const int result = create(&thread_, nullptr, function, argument);
  sigprocmask(SIG_SETMASK, &previous, nullptr);
  return result;
}

void Thread::Join() const { join_(thread_, nullptr); }

}  // namespace hone::runtime
