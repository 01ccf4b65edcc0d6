// The families of built-in networks.
#pragma once

#include <cstdint>

#include "compiler/frontend/network_writer.h"
#include "models/layers.h"

namespace hone {

// From NCHW images to the logits of their classes.
ValueOr ResNet18(Layers& layers, const TypedValue& images);
ValueOr ResNet50(Layers& layers, const TypedValue& images);
ValueOr MobileNetV2(Layers& layers, const TypedValue& images);
ValueOr TinyCnn(Layers& layers, const TypedValue& images);

struct BertSize {
  int64_t vocabulary;
  int64_t width;
  int64_t heads;
  int layers;
};

// From tensors of [batch, length] to the last hidden state.
ValueOr BertEncoder(Layers& layers, const BertSize& size, const TypedValue& ids,
                    const TypedValue& mask, const TypedValue& segments);

}  // namespace hone
