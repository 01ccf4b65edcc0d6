// The families of built-in networks.
#pragma once

#include <cstdint>

#include "compiler/frontend/formulas/network_writer.h"
#include "models/layers.h"

namespace hone::models {

// From NCHW images to the logits of their classes.
frontend::ValueOr ResNet18(Layers& layers, const frontend::TypedValue& images);
frontend::ValueOr ResNet50(Layers& layers, const frontend::TypedValue& images);
frontend::ValueOr MobileNetV2(Layers& layers, const frontend::TypedValue& images);
frontend::ValueOr TinyCnn(Layers& layers, const frontend::TypedValue& images);

struct BertSize {
  int64_t vocabulary;
  int64_t width;
  int64_t heads;
  int layers;
};

// From tensors of [batch, length] to the last hidden state.
frontend::ValueOr BertEncoder(Layers& layers, const BertSize& size, const frontend::TypedValue& ids,
                              const frontend::TypedValue& mask,
                              const frontend::TypedValue& segments);

}  // namespace hone::models
