#pragma once

#include <set>
#include <string>
#include <string_view>

namespace hone::frontend {

// Where an ONNX model's tensors say that their external data is, whether or not they are used.
// Empty if `bytes` are not a model.
std::set<std::string> ExternalDataLocations(std::string_view bytes);

}  // namespace hone::frontend
