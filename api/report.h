// The HTML page on a model's tuning.
#pragma once

#include "absl/status/status.h"
#include "api/options.h"

namespace hone::api {

absl::Status WriteReport(const CommonOptions& options);

}  // namespace hone::api
