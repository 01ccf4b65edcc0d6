// Lets an operator's converter give up from any depth. Its importer catches that at the node, so
// that outside, errors are values as everywhere else.
#pragma once

#include <cstdint>
#include <exception>
#include <stdexcept>
#include <utility>

#include "compiler/frontend/formulas/term.h"
#include "support/status.h"

namespace hone::frontend {

struct Refusal : std::exception {
  explicit Refusal(absl::Status status) : status(std::move(status)) {}

  absl::Status status;
};

inline void Must(const absl::Status& status) {
  if (!status.ok()) throw Refusal(status);
}

template <typename T>
T Must(const absl::StatusOr<T>& result) {
  Must(result.status());
  return *result;
}

// The file is wrong unless this holds.
template <typename... Parts>
void Expect(bool holds, const Parts&... parts) {
  if (!holds) throw Refusal(InvalidError(parts...));
}

// The message names only the feature.
template <typename... Parts>
void RefuseIf(bool is_unsupported, const Parts&... parts) {
  if (is_unsupported) throw Refusal(UnsupportedError(parts...));
}

inline Sizes ShapeOf(const ValueOr& x) { return Must(x).sizes(); }
inline int64_t RankOf(const ValueOr& x) { return Must(x).rank(); }
inline DType ElementTypeOf(const ValueOr& x) { return Must(x).dtype(); }

// Converters read lists with at(), so one that is too short is a refusal too.
template <typename Work>
absl::Status CatchRefusal(Work work) {
  try {
    work();
    return absl::OkStatus();
  } catch (const Refusal& refusal) {
    return refusal.status;
  } catch (const std::out_of_range&) {
    return InvalidError("a tensor's rank or a list's length does not suit it");
  }
}

}  // namespace hone::frontend
