#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/frontend/input_shapes.h"  // IWYU pragma: export
#include "compiler/graph/graph.h"
#include "compiler/graph/typing/type_inference.h"

namespace hone::frontend {

// As in ParseOptions.
struct RelayOptions {
  bool must_run = true;
  ConstantInventor invent_constant = nullptr;
};

// Reads an ONNX, PyTorch or TFLite model, or Relay text, told apart by content, into a verified
// module. The parameters of @main are the model's inputs, with their names and in their order.
// Errors name the file.
absl::StatusOr<Module> LoadModel(const std::string& path, const LoadOptions& options = {},
                                 const RelayOptions& relay = {});

// The paths of the other files that hold parts of the model at `path`. Empty if it cannot be read.
std::vector<std::string> ExternalDataFiles(const std::string& path);

}  // namespace hone::frontend
