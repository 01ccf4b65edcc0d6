#pragma once

#include <string>

namespace hone::frontend {

// The text of docs/onnx-operators.md.
std::string OnnxOperatorPage();

}  // namespace hone::frontend
