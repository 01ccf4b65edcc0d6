#pragma once

#include <string>
#include <vector>

#include "host/this_machine.h"

namespace hone::rpc {

// The main function of `hone serve` and of hone-agent, which is `name`. The program must also call
// RunWorker when it is asked to.
int RunAgent(const std::string& name, std::vector<std::string> arguments,
             const host::MachineDescription& machine);

}  // namespace hone::rpc
