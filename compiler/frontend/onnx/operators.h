// The closed table of the ONNX operators that hone imports.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "compiler/frontend/formulas/network_writer.h"
#include "compiler/frontend/onnx/model.h"
#include "compiler/frontend/onnx/node_writer.h"

namespace hone::frontend {

// The newest opset whose changes the converters follow.
inline constexpr int64_t kNewestOpset = 29;

struct OnnxAttributeRule {
  // In the order of the alternatives of OnnxAttribute::value.
  enum class Kind : uint8_t {
    kUnread,
    kInt,
    kFloat,
    kString,
    kInts,
    kFloats,
    kTensor,
    kStrings,
    kGraph
  };

  std::string_view name;
  Kind kind;
  // For an integer or a string, the values that are implemented, between spaces. Empty for all.
  std::string_view choices = {};
};

struct OnnxOperator {
  static constexpr int kAnyNumber = std::numeric_limits<int>::max();

  std::string_view name;
  // Gives the output, or a tuple of the outputs. An Unimplemented error names only the feature.
  ValueOr (*convert)(NodeWriter& node);
  int required_inputs = 1;
  int most_inputs = required_inputs;
  // A node with any other attribute is refused, so none can be ignored by mistake.
  std::vector<OnnxAttributeRule> attributes = {};
  int most_outputs = 1;
  // A sequence is a tuple of tensors. sequences.cc says what an optional value is.
  bool takes_sequences = false;
};

// Runs a converter of several steps with float32 for its 16-bit floats, so that it rounds only
// once.
ValueOr ConvertInFloat32(NodeWriter& node, ValueOr (*convert)(NodeWriter&));
template <ValueOr (*kConvert)(NodeWriter&)>
ValueOr InFloat32(NodeWriter& node) {
  return ConvertInFloat32(node, kConvert);
}

// Each family's rows are in the file of its name.
std::vector<OnnxOperator> OnnxActivations();
std::vector<OnnxOperator> OnnxAttention();
std::vector<OnnxOperator> OnnxConstants();
std::vector<OnnxOperator> OnnxControlFlow();
std::vector<OnnxOperator> OnnxConvolutions();
std::vector<OnnxOperator> OnnxElementwise();
std::vector<OnnxOperator> OnnxGathers();
std::vector<OnnxOperator> OnnxLosses();
std::vector<OnnxOperator> OnnxMovement();
std::vector<OnnxOperator> OnnxNormalizations();
std::vector<OnnxOperator> OnnxPacking();
std::vector<OnnxOperator> OnnxPools();
std::vector<OnnxOperator> OnnxProducts();
std::vector<OnnxOperator> OnnxQuantization();
std::vector<OnnxOperator> OnnxRecurrent();
std::vector<OnnxOperator> OnnxReductions();
std::vector<OnnxOperator> OnnxReshapes();
std::vector<OnnxOperator> OnnxResizes();
std::vector<OnnxOperator> OnnxMicrosoftAttention();
std::vector<OnnxOperator> OnnxMicrosoftFusions();
std::vector<OnnxOperator> OnnxMicrosoftQuantization();
std::vector<OnnxOperator> OnnxSampling();
std::vector<OnnxOperator> OnnxSelections();
std::vector<OnnxOperator> OnnxSequences();
std::vector<OnnxOperator> OnnxSignals();
std::vector<OnnxOperator> OnnxRandom();
std::vector<OnnxOperator> OnnxStateSpaces();

// Null if there is none.
const OnnxOperator* FindOnnxOperator(std::string_view name);

// Everything about `node` that is wrong or unsupported, as far as that shows without its inputs.
std::vector<absl::Status> CheckNode(const OnnxNode& node, const OnnxOperator& op);

}  // namespace hone::frontend
