// Writes a graph as an ONNX file. Quantised tensors take the QDQ form.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::exporter {

// The file's bytes. @main may have open sizes, but no control flow and no size that depends on
// data.
absl::StatusOr<std::string> ExportOnnx(Module module);

}  // namespace hone::exporter
