// What the program was built with.
#pragma once

namespace hone {

// ASan's and TSan's shadow memory counts against any limit on a process's memory.
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
inline constexpr bool kHasShadowMemory = true;
#else
inline constexpr bool kHasShadowMemory = false;
#endif

}  // namespace hone
