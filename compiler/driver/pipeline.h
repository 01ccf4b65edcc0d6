// The way from a model to a library. `tune` and `compile` share it, so they see the same workloads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/codegen/link/model.h"
#include "compiler/driver/kept_kernels.h"
#include "compiler/driver/manifest.h"
#include "compiler/driver/schedule_source.h"
#include "compiler/graph/graph.h"
#include "compiler/language/state.h"
#include "compiler/passes/kernel_graph.h"
#include "compiler/target/target.h"
#include "support/files.h"

namespace hone::driver {

// Simplifies the whole module, and runs the graph passes too if that leaves @main dataflow.
absl::StatusOr<Module> PrepareModule(Module module);

// Runs the graph passes on a dataflow @main. Large constants are folded by compiled code.
absl::StatusOr<Function> OptimizeModule(Module module);

// LowerToIntegers and Normalize, with the same means of folding.
absl::StatusOr<Function> LowerToIntegers(Function function);
absl::StatusOr<Function> Normalize(Function function);

// What the library's API calls the kernel graph's ports.
struct PortNames {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

// "input0", "output0" and so on.
PortNames NumberedPortNames(const passes::KernelGraph& graph);

std::vector<codegen::ModelTensor> NameTensors(std::span<const passes::Port> ports,
                                              std::span<const std::string> names);

struct Network {
  passes::KernelGraph graph;
  PortNames names;
  std::vector<SourceHash> sources = {};
};

// Optimises and fuses. What partial evaluation cannot make a static graph of, the VM runs.
// Each of `typical` has a shape for each input but the states, and gets kernels scheduled for it.
absl::StatusOr<Network> BuildNetwork(Module module,
                                     std::span<const std::vector<Shape>> typical = {},
                                     const language::StateOptions& state = {},
                                     bool saves_memory = false);
// The same without partial evaluation.
absl::StatusOr<Network> BuildNetworkAsWritten(Module module,
                                              std::span<const std::vector<Shape>> typical = {},
                                              const language::StateOptions& state = {},
                                              bool saves_memory = false);

std::string KernelName(size_t workload);

// For each workload, the name of its kernel and what its first call computes.
std::vector<std::string> DescribeWorkloads(const passes::KernelGraph& graph);

// All that WriteModel needs but the manifest. It borrows `graph`, and uses all cores. `suffix` goes
// on the kernels' symbols, so that the images of several targets link together.
absl::StatusOr<codegen::ModelImage> CompileImage(const passes::KernelGraph& graph,
                                                 const PortNames& names, const Target& target,
                                                 const ScheduleSource& schedules,
                                                 std::string_view suffix = "",
                                                 KeptKernels* kept_kernels = nullptr);

struct CompileReport {
  int64_t weight_bytes = 0;
  int64_t arena_bytes = 0;
};

// Writes the library into the empty `file`, and leaves it to the caller to commit. Uses all cores.
// The same arguments give the same bytes.
absl::StatusOr<CompileReport> CompileNetwork(const passes::KernelGraph& graph,
                                             const PortNames& names, const Target& target,
                                             const ScheduleSource& schedules, OutputFile& file,
                                             std::span<const SourceHash> sources = {});

enum class Listing : uint8_t { kLoops, kLlvm, kAssembly, kSource };

// The kernels that CompileNetwork would make, one after another, as text.
absl::StatusOr<std::string> ListKernels(const passes::KernelGraph& graph, const Target& target,
                                        const ScheduleSource& schedules, Listing listing);

}  // namespace hone::driver
