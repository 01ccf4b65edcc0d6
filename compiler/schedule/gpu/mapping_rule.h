// The decisions within one job: what each thread of its block does.
#pragma once

#include <cstdint>
#include <string>

#include "compiler/schedule/decider.h"
#include "compiler/schedule/gpu/block_builder.h"
#include "compiler/schedule/gpu/gpu_schedule.h"
#include "compiler/schedule/gpu/product.h"

namespace hone::schedule {

// What a job's launch has settled.
struct JobSetting {
  std::string name;  // For its decisions.
  Box box;           // What the launch computes at once: everything, or one block's rows.
  int64_t threads = 1;
  int64_t blocks = 1;  // How many pieces of the box would keep the device busy.
  int64_t shared_bytes = 0;
  bool copies_asynchronously = false;
};

Spread ChooseSpread(const Job& job, const JobSetting& setting, Decider& decider);
Team ChooseTeam(const Workload& workload, const Job& job, const JobSetting& setting,
                Decider& decider);
BlockTile ChooseBlockTile(const MatrixView& view, loop::Multiplier multiplier,
                          const JobSetting& setting, Decider& decider);

// Whether some operand of the reduction has consecutive steps side by side.
bool HasContiguousSteps(const Workload& workload, const Stage& stage);

}  // namespace hone::schedule
