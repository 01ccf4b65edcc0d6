// One network's final schedules as a small text file, to keep beside the model in version control.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotuner/database/database.h"
#include "compiler/schedule/trace.h"
#include "compiler/target/target.h"

namespace hone::autotuner {

struct FrozenSchedule {
  std::string workload;  // Its key.
  std::string comment;
  schedule::Trace trace;
};

// Sorted by key, so that retuning one kernel changes one line.
std::string PrintFrozen(const Target& target, std::vector<FrozenSchedule> schedules);

// Whether `path` is a regular file that starts like such text.
bool IsFrozenFile(const std::string& path);

struct FrozenFile {
  Target target;
  std::unique_ptr<Database> records;  // In memory.
};

absl::StatusOr<FrozenFile> ReadFrozenFile(const std::string& path);

}  // namespace hone::autotuner
