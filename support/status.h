// Helpers for returning errors as values.
#pragma once

#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define HONE_RETURN_IF_ERROR(expression)                              \
  do {                                                                \
    if (absl::Status hone_status = (expression); !hone_status.ok()) { \
      return hone_status;                                             \
    }                                                                 \
  } while (false)

// HONE_ASSIGN_OR_RETURN(auto value, MayFail());
#define HONE_ASSIGN_OR_RETURN(target, expression) \
  HONE_ASSIGN_OR_RETURN_VIA(HONE_JOIN(hone_result_, __LINE__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define HONE_ASSIGN_OR_RETURN_VIA(result, target, expression) \
  auto result = (expression);                                 \
  if (!result.ok()) return std::move(result).status();        \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define HONE_JOIN(a, b) HONE_JOIN_EXPANDED(a, b)
#define HONE_JOIN_EXPANDED(a, b) a##b

namespace hone {

// The caller's input is wrong.
template <typename... Parts>
absl::Status InvalidError(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// The input is valid, but hone cannot handle it.
template <typename... Parts>
absl::Status UnsupportedError(const Parts&... parts) {
  return absl::UnimplementedError(absl::StrCat(parts...));
}

// hone itself is wrong.
template <typename... Parts>
absl::Status BugError(const Parts&... parts) {
  return absl::InternalError(absl::StrCat("internal error: ", parts...));
}

// Puts "place: " before a failure's message.
inline absl::Status At(std::string_view place, const absl::Status& status) {
  return status.ok() ? status
                     : absl::Status(status.code(), absl::StrCat(place, ": ", status.message()));
}

}  // namespace hone
