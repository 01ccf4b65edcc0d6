// Writes a part as an ONNX model. It uses upb, protobuf's static C library, since a second shared
// protobuf would clash with ONNX Runtime's.
#pragma once

#include <filesystem>

#include "bindings/onnxruntime/ort.h"
#include "bindings/onnxruntime/parts.h"

namespace hone::provider {

// Large constants go to a second file in the same folder. Each node's name starts with its place,
// since a model's own names may be empty or repeat.
void WriteOnnx(Ort::ConstGraph graph, const Division& division, const Part& part,
               const std::filesystem::path& path);

}  // namespace hone::provider
