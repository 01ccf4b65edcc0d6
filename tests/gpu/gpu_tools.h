// PoCL and NVRTC, from the environment that the build installs for tests.
#pragma once

#include <string>
#include <vector>

namespace hone {

// Lets this process and its children find them, and gives the variables that do so, as NAME=VALUE.
// The first call must come from the runfiles' folder.
const std::vector<std::string>& UseGpuTools();

}  // namespace hone
