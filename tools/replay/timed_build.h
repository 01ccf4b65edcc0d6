// A network, compiled without tuning for some number of cores, whose tasks are timed one by one.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/driver/pipeline.h"
#include "compiler/loop/kernel.h"
#include "compiler/loop/many_cores.h"
#include "host/loaded_model.h"
#include "runtime/pool.h"

namespace hone::replay {

class TimedBuild {
 public:
  // For a static graph.
  static absl::StatusOr<TimedBuild> Create(const driver::Network& network, const Target& target);

  // Runs it on one thread, and on all of its own too if this machine has the cores.
  absl::Status TimeOnce();

  // All are from the medians over those runs.
  double ReplayedSeconds(bool with_barriers = false) const;
  double BusyShare() const;
  std::optional<double> MeasuredSeconds() const;

 private:
  // Runs each task by itself, and keeps its time.
  struct Stopwatch : HonePool {
    std::vector<std::vector<std::vector<double>>> seconds;  // By phase, task and run.

    Stopwatch();
    void Run(const runtime::Job& job);
  };

  TimedBuild() = default;

  std::vector<loop::ReplayedPhase> Phases(bool with_barriers) const;

  Target target_;
  std::vector<loop::Kernel> kernels_;  // By workload.
  std::vector<codegen::ModelStep> steps_;
  std::vector<std::shared_ptr<std::byte>> inputs_;
  std::shared_ptr<Stopwatch> stopwatch_ = std::make_shared<Stopwatch>();
  std::vector<host::LoadedModel> models_;  // On the stopwatch, and then perhaps on a real pool.
  std::vector<double> measured_;
};

}  // namespace hone::replay
