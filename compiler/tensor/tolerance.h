// How far results may differ. Where floats are rounded to narrow integers, the last bit of one may
// move a whole step, and each later layer spreads that.
#pragma once

#include "compiler/tensor/array.h"
#include "compiler/tensor/workload.h"

namespace hone {

// Each takes the relative error that is allowed without such rounding.

// Between a kernel and the interpreter.
Tolerance KernelTolerance(const Workload& workload, double relative);
// Between two schedules, which differ only in the order of their sums.
Tolerance ScheduleTolerance(const Workload& workload, double relative);

// What lies between a network's inputs and one of its outputs.
struct Lineage {
  int roundings = 0;  // To narrow integers, one after another.
  bool has_product = false;
  double narrow_floats = 0;  // The tolerance of the narrowest floats that arithmetic gave.

  void Join(const Lineage& other);
};

// `of_products` is the target's tolerance, which --precision raises.
Tolerance OutputTolerance(const Lineage& lineage, double of_products);

// For arithmetic in this type. The 16-bit floats get four units in their last place.
double ToleranceOfType(DType type);

}  // namespace hone
