// The weights of a compiled model: where each lies, and what its bytes are.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "compiler/codegen/link/model.h"
#include "compiler/driver/compile_kernel.h"
#include "compiler/driver/host_executor.h"
#include "compiler/passes/kernel_graph.h"

namespace hone::driver {

// Lays weights out in the order in which they are first asked for, and stores each only once.
class Weights {
 public:
  // Borrows both. `kernels` has one for each of the graph's workloads.
  Weights(const passes::KernelGraph& graph, std::span<const CompiledKernel> kernels);

  // The offset of a constant that a kernel reads as it is.
  int64_t PlaceConstant(int constant);
  // The offset of a kPrepared argument of `call`.
  int64_t PlacePrepared(const passes::WorkloadCall& call, const KernelArgument& argument);

  int64_t bytes() const { return bytes_; }

  // Holds only one call's prepared weights in memory at a time.
  absl::Status Write(HostExecutor& executor, const codegen::WeightSink& sink) const;

 private:
  // A workload, and the constants that it is called on.
  using Preparation = std::pair<int, std::vector<int>>;
  struct Slot {
    int64_t offset = 0;
    int64_t bytes = 0;
  };

  // How one output of a kernel's preparation is made, and from which of the kernel's constants.
  struct Recipe {
    int number = 0;  // The same for all that are made alike.
    std::vector<size_t> sources;
  };

  Slot Append(int64_t bytes);

  const passes::KernelGraph& graph_;
  std::span<const CompiledKernel> kernels_;
  std::vector<std::vector<Recipe>> recipes_;                      // By workload and output.
  std::map<std::pair<int, std::vector<int>>, int64_t> packings_;  // By recipe and constants.
  std::map<int, Slot> constants_;
  std::map<Preparation, std::map<int64_t, Slot>> prepared_;  // Then by the number of the output.
  int64_t bytes_ = 0;
};

}  // namespace hone::driver
