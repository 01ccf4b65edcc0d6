// Kernels that outlast a compile, so that a network with other weights need not make them again.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/driver/compile_kernel.h"
#include "compiler/driver/schedule_source.h"

namespace hone::driver {

// They hold for one build of hone, one set of records and one CPU. Thread-safe.
class KeptKernels {
 public:
  // `bytes` are from Serialize. If they are empty or damaged, nothing is kept yet.
  explicit KeptKernels(std::string_view bytes);

  // Searches and emits only what is not kept, and keeps that too.
  absl::StatusOr<CompiledKernel> Compile(const Workload& workload, const ScheduleSource& schedules,
                                         const Target& target, const std::string& name);

  // How many it has had to emit.
  int emitted() const { return emitted_; }

  std::string Serialize() const;

 private:
  struct Kept {
    schedule::Trace trace;
    std::string name;
    std::string object;
  };

  std::mutex mutex_;
  std::map<std::string, Kept> by_workload_;
  int emitted_ = 0;
};

}  // namespace hone::driver
