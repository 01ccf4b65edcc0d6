// Under TSan, abseil's header expects a function that the prebuilt library was built without.
#include "absl/base/config.h"
#include "absl/synchronization/mutex.h"

#ifdef ABSL_HAVE_THREAD_SANITIZER
void absl::Mutex::Dtor() { ABSL_TSAN_MUTEX_DESTROY(this, 0); }
#endif
