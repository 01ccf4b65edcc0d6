// The tensors of an ONNX file whose data lies in other files.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace onnx {
class ModelProto;
class TensorProto;
}  // namespace onnx

namespace hone::frontend {

// Wherever they are: in subgraphs, attributes and functions too.
std::vector<onnx::TensorProto*> ExternalTensors(onnx::ModelProto& model);

// Where an ONNX model's tensors say that their external data is, whether or not they are used.
// Empty if `bytes` are not a model.
std::set<std::string> ExternalDataLocations(std::string_view bytes);

}  // namespace hone::frontend
