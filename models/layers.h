// The layers of the built-in networks, with seeded weights that keep activations of order 1.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "compiler/frontend/formulas/network_writer.h"
#include "compiler/ops/graph_builder.h"
#include "compiler/tensor/array.h"
#include "support/random.h"

namespace hone::models {

enum class LayerActivation : uint8_t { kNone, kRelu, kRelu6 };

// A convolution padded to keep its size at stride 1, then a batch norm and an activation.
struct ConvolutionUnit {
  int64_t channels;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t groups = 1;
  LayerActivation activation = LayerActivation::kRelu;
  // A residual branch ends small, or the sums would grow with the depth.
  bool ends_branch = false;
};

class Layers : public frontend::NetworkWriter {
 public:
  explicit Layers(ops::GraphBuilder& builder)
      : frontend::NetworkWriter(builder), builder_(builder) {}

  // Names the calls that follow, as the nodes of an exported model are named.
  void Name(std::string name) { builder_.SetSources({std::move(name)}); }

  // Uniform around `mean`, with this standard deviation.
  frontend::TypedValue Weights(Shape shape, double deviation, double mean = 0);

  // On NCHW images.
  frontend::ValueOr Convolve(std::string name, const frontend::ValueOr& x,
                             const ConvolutionUnit& unit);
  frontend::ValueOr MaxPool(std::string name, const frontend::ValueOr& x);
  // Global average pooling and a linear layer.
  frontend::ValueOr Classify(const frontend::ValueOr& x, int64_t classes);

  // On the last axis.
  frontend::ValueOr Linear(std::string name, const frontend::ValueOr& x, int64_t units);
  frontend::ValueOr LayerNorm(const frontend::ValueOr& x);

 private:
  ops::GraphBuilder& builder_;
  Random random_{1};
};

}  // namespace hone::models
