#pragma once

#include "compiler/loop/statement.h"
#include "compiler/target/target.h"

namespace hone::loop {

// Where loops stream through a run of `buffer` (a panel of weights), perhaps several times over,
// fetches the next run meanwhile. The requests are spread evenly over all the passes, so that
// memory is busy the whole time and never in the way.
StatementPtr PrefetchNextPanel(const StatementPtr& statement, int buffer, DType type);

}  // namespace hone::loop
