// Describing a model or a library, without running it.
#pragma once

#include "absl/status/statusor.h"
#include "api/options.h"
#include "support/json.h"

namespace hone::api {

// The fields are those of docs/cli.md. A library's come from its file, so any may be amiss.
absl::StatusOr<Json> Inspect(const CommonOptions& options);

absl::Status DamagedManifestError(const std::string& library);

}  // namespace hone::api
