// What is in a model, whether or not hone can compile it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/frontend/input_shapes.h"
#include "compiler/graph/graph.h"

namespace hone::frontend {

struct TensorOutline : DeclaredInput {
  std::optional<DType> type = std::nullopt;
};

struct ModelOutline {
  std::string format = "graph";  // Or "onnx", "pytorch" or "tflite".
  std::optional<int64_t> opset;  // Of an ONNX model.
  std::vector<TensorOutline> inputs;
  std::vector<TensorOutline> outputs;
  std::map<std::string, int64_t> operators;  // How often each is written.
  std::vector<std::string> signatures;       // Of a TFLite model.
  std::vector<std::string> unsupported;
  std::vector<std::string> refused_nodes;
  absl::StatusOr<Module> module;
};

// Of a module whose @main takes and gives tensors.
ModelOutline OutlineModule(Module module);

// Nothing for Relay text. Only one that cannot be decoded is a failure.
absl::StatusOr<std::optional<ModelOutline>> OutlineFile(const std::string& path,
                                                        const LoadOptions& options);

// What @main's parameters declare.
std::vector<DeclaredInput> DeclaredInputs(const Function& main);

}  // namespace hone::frontend
