#pragma once

#include <string>
#include <vector>

#include "rpc/worker/this_machine.h"

namespace hone {

// The main function of `hone serve` and of hone-agent, which is `name`. The program must also call
// RunWorker when it is asked to.
int RunAgent(const std::string& name, std::vector<std::string> arguments,
             const MachineDescription& machine);

}  // namespace hone
