#pragma once

namespace hone::api {

// Call it first in main. hone times kernels and asks after GPUs in a second process of the same
// program, and in that process this never returns.
void StartProgram(int argc, char** argv);

}  // namespace hone::api
