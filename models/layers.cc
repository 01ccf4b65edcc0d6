#include "models/layers.h"

#include <cmath>
#include <cstdint>
#include <numbers>
#include <span>
#include <string>
#include <utility>

#include "compiler/frontend/formulas/network_writer.h"
#include "compiler/graph/attributes.h"
#include "compiler/graph/op.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/dtype.h"

namespace hone::models {

frontend::TypedValue Layers::Weights(Shape shape, double deviation, double mean) {
  Array array(DType::kFloat32, std::move(shape));
  const double radius = std::numbers::sqrt3 * deviation;
  for (float& weight : std::span(reinterpret_cast<float*>(array.mutable_data()), array.size())) {
    weight = static_cast<float>(random_.Uniform(mean - radius, mean + radius));
  }
  return Constant(std::move(array));
}

frontend::ValueOr Layers::Convolve(std::string name, const frontend::ValueOr& x,
                                   const ConvolutionUnit& unit) {
  if (!x.ok()) return x;
  Name(std::move(name));
  const Shape shape = {unit.channels, x->shape()[1] / unit.groups, unit.kernel, unit.kernel};
  // A ReLU takes away half of the signal's power.
  const double gain = unit.activation == LayerActivation::kNone ? 1 : 2;
  const auto fan_in = static_cast<double>(shape[1] * shape[2] * shape[3]);
  const frontend::ValueOr sums = Call(Op::kConv2d, {x, Weights(shape, std::sqrt(gain / fan_in))},
                                      {{"strides", Ints(2, unit.stride)},
                                       {"padding", Ints(4, unit.kernel / 2)},
                                       {"groups", unit.groups}});

  const double size = unit.ends_branch ? 0.25 : 1;
  const frontend::TypedValue gamma = Weights({unit.channels}, 0.1 * size, size);
  const frontend::TypedValue beta = Weights({unit.channels}, 0.05);
  const frontend::TypedValue mean = Weights({unit.channels}, 0.05);
  const frontend::TypedValue variance = Weights({unit.channels}, 0.1, 1);
  frontend::ValueOr y = Field(Call(Op::kBatchNorm, {sums, gamma, beta, mean, variance}), 0);
  if (unit.activation == LayerActivation::kNone) return y;
  if (unit.activation == LayerActivation::kRelu) return Call(Op::kRelu, {y});
  return Call(Op::kClip, {y}, {{"a_min", 0.0}, {"a_max", 6.0}});
}

frontend::ValueOr Layers::MaxPool(std::string name, const frontend::ValueOr& x) {
  Name(std::move(name));
  return Call(Op::kMaxPool2d, {x},
              {{"pool_size", Ints(2, 3)}, {"strides", Ints(2, 2)}, {"padding", Ints(4, 1)}});
}

frontend::ValueOr Layers::Classify(const frontend::ValueOr& x, int64_t classes) {
  Name("average_pool");
  return Linear("classifier", Call(Op::kBatchFlatten, {Call(Op::kGlobalAvgPool2d, {x})}), classes);
}

frontend::ValueOr Layers::Linear(std::string name, const frontend::ValueOr& x, int64_t units) {
  if (!x.ok()) return x;
  Name(std::move(name));
  const int64_t depth = x->shape().back();
  const frontend::TypedValue weights =
      Weights({units, depth}, 1 / std::sqrt(static_cast<double>(depth)));
  return Call(Op::kAdd, {Call(Op::kDense, {x, weights}), Weights({units}, 0.05)});
}

frontend::ValueOr Layers::LayerNorm(const frontend::ValueOr& x) {
  if (!x.ok()) return x;
  const Shape row = {x->shape().back()};
  return Call(Op::kLayerNorm, {x, Weights(row, 0.1, 1), Weights(row, 0.05)}, {{"epsilon", 1e-12}});
}

}  // namespace hone::models
