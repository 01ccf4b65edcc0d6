#include "runtime/checks.h"

#include <cinttypes>

#include "runtime/error.h"
#include "runtime/program.h"

namespace hone::runtime {

HoneStatus JudgeReports(const void* arena, size_t first, size_t end, HoneError* error) {
  for (size_t i = first; i < end; ++i) {
    const CheckReport& report = static_cast<const CheckReport*>(arena)[i];
    if (report.holds()) continue;
    const ProgramCheck& check = ThisProgram().checks[i];
    if (check.shows_range == 0) return Fail(error, HONE_INVALID_ARGUMENT, "%s", check.text);
    return Fail(error, HONE_INVALID_ARGUMENT,
                "%.800s %" PRId64 " is out of range: it must be at least %" PRId64
                " and below %" PRId64,
                check.text, report.culprit(), report.low, report.end);
  }
  return HONE_OK;
}

}  // namespace hone::runtime
