#include "compiler/driver/sparse_weights.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "compiler/schedule/rewrites/pairs.h"
#include "compiler/schedule/rewrites/weighted_sum.h"
#include "support/random.h"

namespace hone::driver {
namespace {

// Judged on a seeded sample. Trained weights have few so small, unless they were pruned.
bool IsSparse(const Array& weights) {
  constexpr int kSamples = 1000;
  constexpr int kFewestZeros = 400;
  constexpr double kNegligible = 1e-4;
  Random random(1);
  std::vector<double> sizes;
  for (int i = 0; i < kSamples; ++i)
    sizes.push_back(std::abs(weights.GetFloat(random.Below(weights.size()))));
  const double limit = kNegligible * std::ranges::max(sizes);
  return std::ranges::count_if(sizes, [&](double size) { return size <= limit; }) >= kFewestZeros;
}

}  // namespace

void MarkSparseWeights(passes::KernelGraph& graph) {
  for (const passes::WorkloadCall& call : graph.calls) {
    Workload& workload = graph.workloads[call.workload];
    const std::vector<int> inputs = workload.Inputs();
    for (int stage = 0; stage < std::ssize(workload.stages); ++stage) {
      if (!schedule::MatchWeightedSum(workload, stage)) continue;
      for (const Expr& read : ReadsOf(workload.stages[stage])) {
        Tensor& tensor = workload.tensors[read.id()];
        if (tensor.role != TensorRole::kConstant || !IsFloat(tensor.type) ||
            EvaluateExtent(tensor.Span()) < schedule::kFewestPairedWeights)
          continue;
        const int constant =
            call.inputs[std::ranges::find(inputs, read.id()) - inputs.begin()].index;
        tensor.is_sparse = IsSparse(graph.constants[constant]);
      }
    }
  }
}

}  // namespace hone::driver
