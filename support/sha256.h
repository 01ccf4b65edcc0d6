#pragma once

#include <string>
#include <string_view>

namespace hone {

// The digest as 64 lower-case hexadecimal digits.
std::string Sha256(std::string_view bytes);

}  // namespace hone
