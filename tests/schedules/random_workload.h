// Seeded random workloads and schedules, for property tests.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/schedule/trace.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/workload.h"
#include "support/random.h"

namespace hone {

struct WorkloadExample {
  Workload workload;
  std::vector<int64_t> symbols;
  std::vector<Array> inputs;
};

// A chain of products, convolutions, pools, normalisations and rearrangements. Extents include 1,
// primes and near-multiples of a vector, and the first one may be symbolic.
WorkloadExample RandomExample(Random& random);

// A product or a convolution of narrow integers, over their whole range, with int32 sums.
WorkloadExample RandomIntegerExample(Random& random);

// A language model's product with weights of so many bits, and its attention over a cache.
WorkloadExample BlockedProduct(Random& random, int64_t rows, int64_t columns, int64_t bits);
WorkloadExample CausalAttention(Random& random);

// Loop primitives applied blindly, with none of the rules' good sense. It may well be invalid.
schedule::Trace RandomPrimitives(const Workload& workload, Random& random);

}  // namespace hone
