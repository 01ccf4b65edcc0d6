// Runs workloads in this process, through compiled code.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "compiler/driver/compile_kernel.h"
#include "compiler/schedule/trace.h"
#include "compiler/target/target.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/workload.h"

namespace hone::driver {

// Keeps the code of every workload that it has scheduled itself. Thread-safe: compiling proceeds
// in parallel, and runs take turns.
class HostExecutor {
 public:
  // Compiles for one fixed target wherever the CPU allows, and runs on all cores. The weights that
  // it computes are therefore the same from one machine to the next.
  static absl::StatusOr<HostExecutor> Create();
  // Compiles for `target`, which this machine must be able to run, and runs on its threads.
  static absl::StatusOr<HostExecutor> Create(const Target& target);

  HostExecutor(HostExecutor&& other) noexcept;
  HostExecutor& operator=(HostExecutor&& other) noexcept;
  ~HostExecutor();

  // Takes and returns what InterpretWorkload does. The workload need not be canonical.
  absl::StatusOr<std::vector<Array>> Run(const Workload& workload, std::span<const Array> inputs,
                                         std::span<const int64_t> symbols = {});
  // The same, with a schedule for exactly this workload.
  absl::StatusOr<std::vector<Array>> Run(const Workload& workload, const schedule::Trace& trace,
                                         std::span<const Array> inputs,
                                         std::span<const int64_t> symbols = {});

  // Prepares the arguments of a kernel for another device, which `launch` runs.
  using Launch = absl::FunctionRef<absl::Status(std::span<void* const> arguments)>;
  absl::StatusOr<std::vector<Array>> RunElsewhere(const Workload& workload,
                                                  const CompiledKernel& kernel,
                                                  std::span<const Array> inputs, Launch launch);

  // Does the compiling that the first form of Run would do.
  absl::Status Precompile(const Workload& workload);

 private:
  class State;
  static absl::StatusOr<HostExecutor> Create(const Target& target, int threads);
  explicit HostExecutor(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace hone::driver
