// How far results may differ. Where floats are rounded to narrow integers, the last bit of one may
// move a whole step, and each later layer spreads that.
#pragma once

#include <span>

#include "compiler/tensor/array.h"
#include "compiler/tensor/workload.h"

namespace hone {

// Each takes the relative error that is allowed without such rounding.

// Between a kernel and the interpreter.
Tolerance KernelTolerance(const Workload& workload, double relative);
// Between two schedules, which differ only in the order of their sums.
Tolerance ScheduleTolerance(const Workload& workload, double relative);
Tolerance NetworkTolerance(std::span<const Workload> workloads, double relative);

}  // namespace hone
