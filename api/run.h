// Running, timing and profiling a library, or a model that is compiled first.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "api/options.h"
#include "autotuner/measure/machine_limits.h"
#include "compiler/frontend/arrays/npz.h"

namespace hone::api {

struct RunOptions : RunningOptions {
  int repeat = 0;
  bool profile = false;
  std::string trace;  // Implies a profile.
};

struct KernelProfile {
  std::string name;
  std::string description;
  std::vector<std::string> nodes;
  int64_t flops = 0;
  int64_t bytes = 0;
  double seconds = 0;
  double share = 0;     // Of all kernels' time.
  double gflops = 0;    // For each second.
  double roofline = 0;  // The least time that the machine's limits allow, over `seconds`.
  bool memory_bound = false;
};

struct ModelProfile {
  autotuner::MachineLimits limits;
  std::vector<KernelProfile> kernels;  // In the order in which they run.
};

struct Latency {
  int runs = 0;
  double median_seconds = 0;
  double min_seconds = 0;
  double max_seconds = 0;
};

// For --target c.
struct BoardFigures {
  int64_t instructions = 0;
  int64_t flash_bytes = 0;
  int64_t ram_bytes = 0;  // The workspace and the stack.
  int64_t workspace_bytes = 0;
};

struct RunResult {
  std::string model;
  int threads = 0;
  std::vector<frontend::NamedArray> outputs;
  bool is_emulated = false;
  std::optional<Latency> latency;
  std::optional<ModelProfile> profile;
  std::optional<BoardFigures> on_board;
  std::optional<int64_t> cycles;      // Of a simulated design.
  std::shared_ptr<const void> owner;  // Of the outputs' memory.
};

absl::StatusOr<RunResult> Run(const RunOptions& options);

}  // namespace hone::api
