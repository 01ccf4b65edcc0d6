// An ONNX model as plain data, so that only its decoder needs protobuf.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/frontend/input_shapes.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/dtype.h"

namespace hone::frontend {

// The error of a tensor that cannot be read matters only if the tensor is used.
using OnnxTensor = absl::StatusOr<Array>;

struct OnnxGraph;
using OnnxSubgraph = std::shared_ptr<const OnnxGraph>;

struct OnnxAttribute {
  std::string name;
  // Empty for the kinds whose values no operator needs.
  std::variant<std::monostate, int64_t, double, std::string, std::vector<int64_t>,
               std::vector<double>, OnnxTensor, std::vector<std::string>, OnnxSubgraph>
      value;
  // In a function's body, the caller's attribute that has the value.
  std::string reference = {};
  int narrow = 0;  // Of a tensor, as in TypedValue.
};

struct OnnxNode {
  std::string name;  // Its first output's, if the file gives none.
  std::string op;    // Outside the default domain, with the domain first: "com.microsoft.Gelu".
  // An empty name stands for an omitted optional input or output.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<OnnxAttribute> attributes;
  std::vector<std::string> captures;  // What its subgraphs read from outside.
};

struct OnnxInput {
  DeclaredInput declared;
  absl::StatusOr<DType> type;
};

struct OnnxInitializer {
  std::string name;
  OnnxTensor value;
  int narrow = 0;         // As in TypedValue.
  bool is_input = false;  // Then it is only a default.
};

struct OnnxGraph {
  std::vector<OnnxInput> inputs;  // Without those that are also initializers.
  std::vector<OnnxInitializer> initializers;
  std::vector<OnnxNode> nodes;
  std::vector<std::string> outputs;
  std::vector<std::optional<int>> output_ranks;  // As declared. A function has none.
  std::vector<std::string> captures;             // What it reads and does not define.
};

struct OnnxFunction : OnnxGraph {
  int64_t opset = 0;  // Of the default domain; 0 if it names none.
  std::vector<OnnxAttribute> defaults;
};

struct OnnxModel : OnnxFunction {
  std::map<std::string, OnnxFunction> functions;  // By the `op` of the nodes that call them.
};

// `path` is where `bytes` came from; external data is looked for beside it.
absl::StatusOr<OnnxModel> DecodeOnnx(std::string_view bytes, const std::string& path);

// The same for a file that holds one tensor, as ONNX's test data does.
OnnxTensor DecodeOnnxTensor(std::string_view bytes);

// From a value of TensorProto.DataType.
absl::StatusOr<DType> DecodeOnnxType(int64_t code);

}  // namespace hone::frontend
