// Failures of the C API.
#pragma once

#include "runtime/hone.h"

namespace hone::runtime {

// Writes the message to `error`, unless that is null, and returns `status`.
[[gnu::format(printf, 3, 4)]] HoneStatus Fail(HoneError* error, HoneStatus status,
                                              const char* format, ...);

// Goes on with the message that Fail began. What does not fit is cut off.
[[gnu::format(printf, 2, 3)]] void Append(HoneError* error, const char* format, ...);

inline HoneStatus FailOnNull(HoneError* error, const char* function) {
  return Fail(error, HONE_INVALID_ARGUMENT, "%s: an argument is NULL", function);
}

}  // namespace hone::runtime
