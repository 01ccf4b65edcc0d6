#pragma once

namespace hone {

// The main function of the process in which candidates run. Serves the tuner that spawned it, and
// returns the exit status once that tuner has gone.
int RunWorker();

}  // namespace hone
