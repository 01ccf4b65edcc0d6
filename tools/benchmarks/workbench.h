// What the benchmarks share: a target, a tuning budget and a folder for their files.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "autotuner/database/database.h"
#include "benchmark/benchmark.h"
#include "compiler/driver/pipeline.h"
#include "compiler/target/target.h"
#include "rpc/worker/loaded_model.h"

namespace hone {

struct Workbench {
  using Body = std::function<absl::Status(benchmark::State&)>;

  Target target;
  double tuning_seconds = 0;
  std::string folder;
  bool failed = false;
  double peak = 0;  // In operations a second: the best of the probes so far.

  // Registers a benchmark that is timed by the clock, since its work is on several threads.
  void Add(const std::string& name, benchmark::TimeUnit unit, Body body);

  // As `hone compile` does.
  absl::Status Compile(const Network& network, Database& records, OutputFile& file) const;
  // Tunes first, if there is time for it.
  absl::StatusOr<LoadedModel> Load(const Network& network) const;
};

}  // namespace hone
