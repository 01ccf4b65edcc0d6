// Checks of the axes and sizes that a model names.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/graph/attributes.h"
#include "compiler/tensor/size.h"

namespace hone::frontend {

// Counts a negative axis from the end. A list may not repeat an axis.
absl::StatusOr<int64_t> ResolveAxis(int64_t axis, int64_t rank);
absl::StatusOr<Ints> ResolveAxes(Ints axes, int64_t rank);

// first, first + 1, ..., end - 1.
Ints AxesFrom(int64_t first, int64_t end);

// Refuses a size that varies. `what` is like "a kernel".
absl::StatusOr<int64_t> FixedSize(const Size& size, std::string_view what);

// Whether both are fixed, and differ.
inline bool Differ(const Size& a, const Size& b) { return a.IsFixed() && b.IsFixed() && a != b; }

// "[2,?,3]".
std::string ListText(const Sizes& values);

// A shape of `count` elements, in which one size may be -1.
Sizes CompletedShape(Sizes shape, const Size& count);

}  // namespace hone::frontend
