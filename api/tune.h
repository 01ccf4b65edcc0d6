// Searching for a model's fastest schedules.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "api/compile.h"
#include "api/options.h"
#include "autotuner/tuning.h"

namespace hone::api {

struct TuneOptions : CommonOptions {
  std::optional<double> seconds;  // Three minutes, if neither limit is given.
  std::optional<int64_t> trials;
  uint64_t seed = 0;
  bool missing = false;
  std::optional<autotuner::Shard> shard;
  bool no_early_stop = false;
};

// The tuning of the kernels for one of several --typical-shapes.
struct TuneRound {
  std::string shapes;
  autotuner::TuneSummary summary;
};

struct TuneResult {
  std::string model;
  std::string database;
  Target target;
  autotuner::TuneSummary summary;
  std::optional<CompileResult> library;
  std::vector<TuneRound> rounds = {};  // `summary` then has their totals.
};

// Also compiles, if there is an output and the listener did not stop it. Trials run in a second
// process of this program, so see program.h.
absl::StatusOr<TuneResult> Tune(const TuneOptions& options);

}  // namespace hone::api
