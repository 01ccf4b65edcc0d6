// Rewrites an ONNX file so that its products take weights of 4 or 8 bits. The rest stays as it is,
// so ONNX Runtime runs the result too.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "support/files.h"

namespace hone::quantize {

struct Narrowing {
  int bits = 4;
  std::vector<std::string> keep_float;  // Names of nodes, in which * and ? are wildcards.
};

struct NarrowedLayers {
  struct Layer {
    std::string name;
    double error = 0;  // Of its weights: relative, in the 2-norm.
  };

  std::vector<Layer> layers;  // The largest error first.
  std::vector<std::string> float_layers;
};

struct ModelFiles {
  OutputFile* model = nullptr;
  OutputFile* data = nullptr;  // If the source has external data. It then takes the weights.
  std::string data_location;
};

// Commits neither file. Fails if a pattern matches no layer, or if no layer is left.
absl::StatusOr<NarrowedLayers> NarrowWeights(const std::string& path, const Narrowing& narrowing,
                                             const ModelFiles& files);

}  // namespace hone::quantize
