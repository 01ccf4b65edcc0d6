// Tunes a design for a budget: the estimate proposes, and Yosys and Verilator measure.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "autotuner/database/database.h"
#include "autotuner/tuning.h"
#include "hardware/tools.h"

namespace hone::hardware {

struct MeasuredDesign {
  Design design;
  int64_t interval = 0;  // Between the last two inferences in Verilator.
  Resources cells;
};

struct TunedDesign {
  std::optional<MeasuredDesign> best;  // Absent only if it was stopped.
  int64_t trials = 0;
  bool is_stopped = false;
};

// Each trial is sent `inputs`, of which there are several, and must give `expected`. It goes on
// past the limits until one fits.
absl::StatusOr<TunedDesign> TuneDesign(const Dataflow& dataflow, const Resources& budget,
                                       const std::vector<Inference>& inputs,
                                       const std::vector<Inference>& expected,
                                       autotuner::Database& database,
                                       const autotuner::TuneOptions& options);

struct ChosenDesign {
  Design design;
  std::optional<Resources> cells = std::nullopt;  // If it is from a record.
};

// The fastest that fits, by the records where they say, and otherwise by the estimate.
absl::StatusOr<ChosenDesign> ChooseDesign(const Dataflow& dataflow, const Resources& budget,
                                          autotuner::Database& database);

}  // namespace hone::hardware
