// Archives as JSON Lines. docs/records.md describes the format.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "autotuner/database/archive.h"
#include "support/files.h"

namespace hone::autotuner {

// Leaves it to the caller to commit the file.
absl::Status WriteJsonLines(ItemSource source, OutputFile& file);
absl::Status ReadJsonLines(const std::string& path, ItemSink sink);

}  // namespace hone::autotuner
