#pragma once

#include <memory>

#include "autotuner/database/database.h"
#include "autotuner/network_judge.h"
#include "compiler/passes/kernel_graph.h"
#include "compiler/target/target.h"
#include "rpc/worker/device.h"

namespace hone::autotuner {

// Compiles both sides from the database, as `compile` would, and runs them on `device`. Borrows
// all.
std::unique_ptr<NetworkJudge> MakeDeviceJudge(const passes::KernelGraph& network,
                                              const Target& target, Database& database,
                                              rpc::Device& device);

}  // namespace hone::autotuner
