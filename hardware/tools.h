// Runs Verilator, Icarus Verilog and Yosys on designs.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hardware/verilog/verilog.h"

namespace hone::hardware {

absl::Status WriteFiles(const std::string& folder, const Files& files);
// Its path, or else where to get it.
absl::StatusOr<std::string> FindTool(const std::string& program);

enum class Simulator : uint8_t { kVerilator, kIcarus };

struct Trial {
  const Design* design = nullptr;
  std::vector<Inference> inputs;
};

struct Simulation {
  std::vector<Inference> outputs;
  std::vector<int64_t> finishes;  // As PredictFinishes.
};

// Builds one simulator for all the trials, and runs it for each percentage of stalls. The results
// are by percentage, and then by trial.
absl::StatusOr<std::vector<std::vector<Simulation>>> Simulate(
    std::span<const Trial> trials, std::span<const int> stalls,
    Simulator simulator = Simulator::kVerilator);

// The cells that synth_xilinx maps it to. A latch is an error.
absl::StatusOr<Resources> Synthesize(const Design& design);

}  // namespace hone::hardware
