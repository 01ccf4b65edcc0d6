#include "runtime/error.h"

#include <cstdarg>
#include <cstdio>
#include <cstring>

namespace hone::runtime {

HoneStatus Fail(HoneError* error, HoneStatus status, const char* format, ...) {
  if (error == nullptr) return status;
  va_list values;
  va_start(values, format);
  vsnprintf(error->message, sizeof(error->message), format, values);
  va_end(values);
  return status;
}

void Append(HoneError* error, const char* format, ...) {
  if (error == nullptr) return;
  const size_t used = strlen(error->message);
  va_list values;
  va_start(values, format);
  vsnprintf(error->message + used, sizeof(error->message) - used, format, values);
  va_end(values);
}

}  // namespace hone::runtime
