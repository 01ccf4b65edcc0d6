// Writes a plan into a function, as calls of quantize_linear and dequantize_linear. The graph passes
// later turn those into integer kernels.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/quantize/histogram.h"
#include "compiler/quantize/plan.h"

namespace hone {

// Symmetric int8, with a float32 scale for each channel in a shape that broadcasts.
struct QuantizedWeights {
  Array bytes;
  Array scales;
};

// For each layer that does not stay float. Fails on weights that are not finite.
absl::StatusOr<std::map<ValueId, QuantizedWeights>> QuantizeWeights(const Function& function,
                                                                    const QuantizationPlan& plan);

struct Annotations {
  QuantizationPlan plan;
  std::map<ValueId, Quantization> tensors;
  std::map<ValueId, QuantizedWeights> weights;
};

enum class Placement : uint8_t {
  kInstead,
  kBeside,  // The floats flow on, so each quantised layer has exact inputs and no users.
};

struct AnnotatedFunction {
  Function function;
  std::vector<ValueId> values;        // The new place of each old one.
  std::map<ValueId, ValueId> layers;  // The quantised call for each layer.
};

// The floats' weights stay in the function, unused.
AnnotatedFunction Annotate(const Function& function, const Annotations& annotations, Placement placement);

}  // namespace hone
