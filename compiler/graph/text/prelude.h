#pragma once

#include <string_view>

namespace hone {

// Relay text for List, Option, Tree and their functions. A module gets those that it uses and does
// not define. None calls another, so a module may redefine any of them.
std::string_view PreludeText();

}  // namespace hone
