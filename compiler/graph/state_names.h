// How a model names state of its own, which needs no --state.
#pragma once

#include <string_view>

namespace hone {

// An output of this name, followed by an input's, is that input's next value.
inline constexpr std::string_view kNextStatePrefix = "hone_next:";

}  // namespace hone
