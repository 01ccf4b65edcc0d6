// Writes a plan into a function, as calls of quantize_linear and dequantize_linear. The graph
// passes later turn those into integer kernels.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/quantize/histogram.h"
#include "compiler/quantize/plan.h"
#include "compiler/quantize/weights.h"

namespace hone::quantize {

struct Annotations {
  QuantizationPlan plan;
  std::map<ValueId, Quantization> tensors;
  std::map<ValueId, std::vector<double>> factors;  // For the tensors that are evened out.
  std::map<ValueId, QuantizedWeights> weights;
};

enum class LayerUse : uint8_t {
  kInstead,
  kBeside,  // The floats flow on, so each quantised layer has exact inputs and no users.
};

struct AnnotatedFunction {
  Function function;
  std::vector<ValueId> values;        // The new place of each old one.
  std::map<ValueId, ValueId> layers;  // The quantised call for each layer.
};

// The floats' weights stay in the function, unused.
AnnotatedFunction Annotate(const Function& function, const Annotations& annotations, LayerUse use);

}  // namespace hone::quantize
