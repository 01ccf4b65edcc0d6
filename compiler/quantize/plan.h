// Which of a function's layers run on integers, and which of its tensors are stored as bytes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::quantize {

struct PlanOptions {
  // Names of layers, in which * and ? are wildcards.
  std::vector<std::string> keep_float;
  // Quantise between all other calls too, so that no floats need be stored.
  bool for_integers_only = false;
};

// Where a layer's channels lie.
struct LayerAxes {
  int64_t data = 0;
  int64_t weights_in = 0;
  int64_t weights_out = 0;
};

struct QuantizationPlan {
  // A convolution or a product with constant float32 weights, outside any branch or closure.
  struct Layer {
    std::string name;
    LayerAxes axes;
    bool stays_float = false;
  };
  struct Tensor {
    std::string name;
    // If so, calls other than layers read the bytes too, and the floats are never stored.
    bool replaces_floats = false;
    bool replaces_output = false;
    // The axis of channels to even out, if only products read the bytes. See EvenOut.
    std::optional<int64_t> uneven_axis = std::nullopt;
  };

  std::map<ValueId, Layer> layers;
  std::map<ValueId, Tensor> tensors;
};

// Names are those of the model's nodes where it has any, and do not depend on the options.
// Fails if a pattern matches no layer, or if no layer is left.
absl::StatusOr<QuantizationPlan> PlanQuantization(const Function& function,
                                                  const PlanOptions& options);

}  // namespace hone::quantize
