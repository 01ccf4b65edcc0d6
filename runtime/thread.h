// Threads, for a library that names no dependency but libc.
#pragma once

#include <pthread.h>

namespace hone::runtime {

class Thread {
 public:
  // Returns 0 or an errno. The thread takes none of the signals that are sent to the process.
  int Start(void* (*function)(void*), void* argument);
  void Join() const;

 private:
  pthread_t thread_ = {};
  decltype(&pthread_join) join_ = nullptr;
};

}  // namespace hone::runtime
