// Seeded workloads with a random GPU schedule for each.
#pragma once

#include <string>

#include "compiler/schedule/trace.h"
#include "compiler/target/target.h"
#include "tests/schedules/random_workload.h"

namespace hone {

struct GpuCase {
  WorkloadExample example;  // In its canonical form.
  Target target;            // CUDA's, with or without tensor cores and asynchronous copies.
  schedule::Trace trace;
  double tolerance = 1e-4;

  std::string Describe() const { return ToString(example.workload) + ToString(trace); }
};

Target CudaTarget(Precision precision, int units, int architecture = 80);

// Large enough for several tiles and slices, and for split sums.
WorkloadExample RandomProduct(Random& random, DType data = DType::kFloat32);

// By its number in turn: any workload, integers, products of floats and of bytes, both kinds of
// attention, and weights in blocks. Some have open sizes.
GpuCase RandomGpuCase(int number);

// Empty if the outputs are the interpreter's.
std::string CompareWithInterpreter(const GpuCase& drawn, const std::vector<Array>& outputs);

}  // namespace hone
