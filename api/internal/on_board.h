// `run` and `tune` for --target c.
#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "api/run.h"
#include "api/tune.h"

namespace hone::api {

absl::StatusOr<RunResult> RunOnBoard(const RunOptions& options,
                                     std::span<const frontend::NamedArray> given);
absl::StatusOr<TuneResult> TuneOnBoard(const TuneOptions& options);

}  // namespace hone::api
