#pragma once

#include <string_view>

namespace hone {

inline constexpr std::string_view kHoneVersion = "0.1.0";

}  // namespace hone
