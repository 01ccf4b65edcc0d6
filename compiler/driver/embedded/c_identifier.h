#pragma once

#include <set>
#include <string>

namespace hone::driver {

// A model's name for a tensor, as one that C and C++ take and that is not yet `taken`. That holds
// upper case, since each name also makes a macro.
std::string CIdentifier(std::string name, std::set<std::string>& taken);

}  // namespace hone::driver
