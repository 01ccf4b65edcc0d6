#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "compiler/codegen/link_model.h"

namespace hone {

// The object file that describes `image` to the runtime, as runtime/program.h lays out.
absl::StatusOr<std::string> ProgramObject(const ModelImage& image);

}  // namespace hone
