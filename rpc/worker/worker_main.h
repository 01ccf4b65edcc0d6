#pragma once

namespace hone::rpc {

// The argument that makes a program call RunWorker.
inline constexpr const char* kWorkerArgument = "worker";

// The main function of the process in which candidates run. Serves the tuner that spawned it, and
// returns the exit status once that tuner has gone.
int RunWorker();

}  // namespace hone::rpc
