// Residual networks. As in torchvision, a bottleneck's stride is on its 3x3 convolution.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "compiler/frontend/formulas/network_writer.h"
#include "compiler/graph/op.h"
#include "models/layers.h"
#include "models/networks.h"

namespace hone::models {
namespace {

frontend::ValueOr Block(Layers& layers, const std::string& name, const frontend::ValueOr& x,
                        int64_t width, int64_t stride, bool bottleneck) {
  if (!x.ok()) return x;
  const int64_t channels = bottleneck ? 4 * width : width;
  frontend::ValueOr branch = x;
  if (bottleneck) branch = layers.Convolve(name + ".reduce", branch, {.channels = width});
  branch =
      layers.Convolve(name + ".conv", branch, {.channels = width, .kernel = 3, .stride = stride});
  branch = layers.Convolve(name + ".last", branch,
                           {.channels = channels,
                            .kernel = bottleneck ? 1 : 3,
                            .activation = LayerActivation::kNone,
                            .ends_branch = true});
  frontend::ValueOr shortcut = x;
  if (stride != 1 || x->shape()[1] != channels) {
    shortcut = layers.Convolve(
        name + ".downsample", x,
        {.channels = channels, .stride = stride, .activation = LayerActivation::kNone});
  }
  layers.Name(name + ".add");
  return layers.Call(Op::kRelu, {layers.Call(Op::kAdd, {branch, shortcut})});
}

frontend::ValueOr ResNet(Layers& layers, const frontend::TypedValue& images,
                         const std::array<int, 4>& depths, bool bottleneck) {
  frontend::ValueOr x = layers.Convolve("stem", images, {.channels = 64, .kernel = 7, .stride = 2});
  x = layers.MaxPool("max_pool", x);
  for (size_t stage = 0; stage < depths.size(); ++stage) {
    for (int block = 0; block < depths[stage]; ++block) {
      x = Block(layers, absl::StrCat("layer", stage + 1, ".", block), x, int64_t{64} << stage,
                stage > 0 && block == 0 ? 2 : 1, bottleneck);
    }
  }
  return layers.Classify(x, 1000);
}

}  // namespace

frontend::ValueOr ResNet18(Layers& layers, const frontend::TypedValue& images) {
  return ResNet(layers, images, {2, 2, 2, 2}, /*bottleneck=*/false);
}

frontend::ValueOr ResNet50(Layers& layers, const frontend::TypedValue& images) {
  return ResNet(layers, images, {3, 4, 6, 3}, /*bottleneck=*/true);
}

}  // namespace hone::models
