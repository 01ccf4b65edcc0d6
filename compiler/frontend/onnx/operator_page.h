#pragma once

#include <string>

namespace hone {

// The text of docs/onnx-operators.md.
std::string OnnxOperatorPage();

}  // namespace hone
