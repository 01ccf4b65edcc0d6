// One array in NumPy's .npy format.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/tensor/array.h"

namespace hone::frontend {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// The result may borrow `bytes`, which `owner` keeps alive.
absl::StatusOr<Array> ParseNpy(std::string_view bytes, const std::shared_ptr<const void>& owner);

// What goes before the elements of `array`, which is not of bfloat16.
std::string NpyHeader(const Array& array);

}  // namespace hone::frontend
