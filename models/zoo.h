// Built-in networks with seeded weights, for trying and testing hone without a model file.
#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/frontend/input_shapes.h"  // IWYU pragma: export
#include "compiler/graph/graph.h"

namespace hone::models {

// "resnet18", "resnet50", "mobilenetv2", "bert", "minilm", "tiny-cnn" and "tiny-bert".
std::vector<std::string_view> ZooModelNames();

// `name` comes without "zoo:". The weights are the same on every machine and at every input size.
// The image networks take "input" and give "logits". The encoders take "input_ids",
// "attention_mask" and "token_type_ids", and give "last_hidden_state".
absl::StatusOr<Module> BuildZooModel(std::string_view name,
                                     const frontend::LoadOptions& options = {});

}  // namespace hone::models
