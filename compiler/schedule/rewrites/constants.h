// The part of a workload that depends only on its constants, and so runs when compiling.
#pragma once

#include <vector>

#include "compiler/tensor/workload.h"

namespace hone::schedule {

// For each tensor, whether it is a constant or a temporary of fixed size made from constants alone.
std::vector<bool> ConstantTensors(const Workload& workload);

// Whether `expr` reads constant tensors and nothing else that changes from run to run.
bool IsMadeOfConstants(const Expr& expr, const std::vector<bool>& constant);

// The constant temporaries that the other stages read, in increasing order.
std::vector<int> PreparedTensors(const Workload& workload, const std::vector<bool>& constant);

struct SplitWorkload {
  Workload preparing;         // From the constants to `prepared`.
  std::vector<int> prepared;  // As `running` numbers its tensors.
  Workload running;           // The other stages.
};
SplitWorkload SplitOffConstants(const Workload& workload);

}  // namespace hone::schedule
