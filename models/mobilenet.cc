// Networks of inverted residual blocks.

#include <array>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler/frontend/formulas/network_writer.h"
#include "compiler/graph/op.h"
#include "models/layers.h"
#include "models/networks.h"

namespace hone::models {
namespace {

using enum LayerActivation;

struct BlockShape {
  int64_t expansion;
  int64_t channels;
  int64_t stride;
};

frontend::ValueOr InvertedResidual(Layers& layers, const std::string& name,
                                   const frontend::ValueOr& x, const BlockShape& block) {
  if (!x.ok()) return x;
  const int64_t wide = x->shape()[1] * block.expansion;
  const bool residual = block.stride == 1 && x->shape()[1] == block.channels;
  frontend::ValueOr y = x;
  if (block.expansion != 1)
    y = layers.Convolve(name + ".expand", y, {.channels = wide, .activation = kRelu6});
  y = layers.Convolve(name + ".depthwise", y,
                      {.channels = wide,
                       .kernel = 3,
                       .stride = block.stride,
                       .groups = wide,
                       .activation = kRelu6});
  y = layers.Convolve(name + ".project", y,
                      {.channels = block.channels, .activation = kNone, .ends_branch = residual});
  return residual ? layers.Call(Op::kAdd, {x, y}) : y;
}

}  // namespace

frontend::ValueOr MobileNetV2(Layers& layers, const frontend::TypedValue& images) {
  // Each stage's first block, and how many it has.
  constexpr auto kStages = std::to_array<std::pair<BlockShape, int>>({
      {{1, 16, 1}, 1},
      {{6, 24, 2}, 2},
      {{6, 32, 2}, 3},
      {{6, 64, 2}, 4},
      {{6, 96, 1}, 3},
      {{6, 160, 2}, 3},
      {{6, 320, 1}, 1},
  });
  frontend::ValueOr x = layers.Convolve(
      "stem", images, {.channels = 32, .kernel = 3, .stride = 2, .activation = kRelu6});
  int number = 0;
  for (auto [block, count] : kStages) {
    for (int i = 0; i < count; ++i) {
      x = InvertedResidual(layers, absl::StrCat("block", ++number), x, block);
      block.stride = 1;
    }
  }
  return layers.Classify(layers.Convolve("head", x, {.channels = 1280, .activation = kRelu6}),
                         1000);
}

frontend::ValueOr TinyCnn(Layers& layers, const frontend::TypedValue& images) {
  frontend::ValueOr x = layers.Convolve("stem", images, {.channels = 8, .kernel = 3});
  x = layers.MaxPool("max_pool", x);
  x = InvertedResidual(layers, "block", x, {.expansion = 2, .channels = 8, .stride = 1});
  return layers.Classify(layers.Convolve("head", x, {.channels = 16, .kernel = 3, .stride = 2}),
                         10);
}

}  // namespace hone::models
