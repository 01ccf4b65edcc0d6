// From a job's mapping to its threads' statements. A tiling borrows the job and the builder.
#pragma once

#include "absl/status/statusor.h"
#include "compiler/schedule/gpu/block_builder.h"
#include "compiler/schedule/gpu/gpu_schedule.h"
#include "compiler/schedule/gpu/job.h"

namespace hone::schedule {

absl::StatusOr<Tiling> MapToThreads(const Job& job, const Box& box, const Spread& spread,
                                    BlockBuilder& builder);
absl::StatusOr<Tiling> MapToThreads(const Job& job, const Box& box, const Team& team,
                                    BlockBuilder& builder);
absl::StatusOr<Tiling> MapToThreads(const Job& job, const Box& box, const BlockTile& tile,
                                    BlockBuilder& builder);

}  // namespace hone::schedule
