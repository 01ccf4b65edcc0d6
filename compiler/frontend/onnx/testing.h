// Writes ONNX models for tests. Each function but the last gives protobuf's text format.
#pragma once

#include <string>
#include <string_view>

#include "compiler/tensor/array.h"
#include "compiler/tensor/dtype.h"

namespace hone::frontend::onnx_text {

// Fields of a node. `value` may be a list in brackets, and a string needs its quotes.
std::string Attr(std::string_view name, std::string_view field, std::string_view value);

// Fields of a graph. Names are lists between commas, and "" omits an optional one.
std::string Node(std::string_view op, std::string_view inputs, std::string_view outputs,
                 std::string_view fields = "");
// `dimensions` is like "batch,3".
std::string Input(std::string_view name, DType type, std::string_view dimensions);
std::string Initializer(std::string_view name, const Array& value);
std::string Outputs(std::string_view names);

// The bytes of a model's file.
std::string OnnxBytes(std::string_view graph, int opset = 21);

}  // namespace hone::frontend::onnx_text
