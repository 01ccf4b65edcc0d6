#include "models/zoo.h"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/frontend/formulas/network_writer.h"
#include "compiler/frontend/input_shapes.h"
#include "compiler/graph/graph.h"
#include "compiler/graph/type.h"
#include "compiler/ops/graph_builder.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/dtype.h"
#include "models/layers.h"
#include "models/networks.h"
#include "support/status.h"

namespace hone::models {
namespace {

struct ZooEntry {
  std::string_view name;
  std::vector<frontend::DeclaredInput> inputs;
  DType input_type;
  std::string output;
  std::function<frontend::ValueOr(Layers&, const std::vector<frontend::TypedValue>& inputs)> write;
};

ZooEntry Classifier(std::string_view name, int64_t side,
                    frontend::ValueOr (*write)(Layers&, const frontend::TypedValue&)) {
  const std::vector<frontend::DeclaredDimension> images = {
      {1, "batch"}, {3}, {side, "height"}, {side, "width"}};
  return {name,
          {{"input", images}},
          DType::kFloat32,
          "logits",
          [write](Layers& layers, const std::vector<frontend::TypedValue>& inputs) {
            return write(layers, inputs[0]);
          }};
}

ZooEntry Encoder(std::string_view name, int64_t length, BertSize size) {
  const std::vector<frontend::DeclaredDimension> tokens = {{1, "batch"}, {length, "length"}};
  return {name,
          {{"input_ids", tokens}, {"attention_mask", tokens}, {"token_type_ids", tokens}},
          DType::kInt64,
          "last_hidden_state",
          [size](Layers& layers, const std::vector<frontend::TypedValue>& inputs) {
            return BertEncoder(layers, size, inputs[0], inputs[1], inputs[2]);
          }};
}

std::vector<ZooEntry> Entries() {
  return {
      Classifier("resnet18", 224, ResNet18),
      Classifier("resnet50", 224, ResNet50),
      Classifier("mobilenetv2", 224, MobileNetV2),
      Encoder("bert", 128, {.vocabulary = 30522, .width = 768, .heads = 12, .layers = 12}),
      Encoder("minilm", 128, {.vocabulary = 30522, .width = 384, .heads = 12, .layers = 6}),
      Classifier("tiny-cnn", 16, TinyCnn),
      Encoder("tiny-bert", 8, {.vocabulary = 100, .width = 32, .heads = 2, .layers = 2}),
  };
}

absl::StatusOr<Module> Build(const ZooEntry& entry, const frontend::LoadOptions& options) {
  HONE_ASSIGN_OR_RETURN(const std::vector<Shape> shapes,
                        frontend::ResolveInputShapes(entry.inputs, options));
  ops::GraphBuilder builder;
  Layers layers(builder);
  std::vector<frontend::TypedValue> inputs(shapes.size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    HONE_ASSIGN_OR_RETURN(inputs[i], layers.Parameter(entry.inputs[i].name,
                                                      Type::Tensor(entry.input_type, shapes[i])));
  }
  HONE_ASSIGN_OR_RETURN(const frontend::TypedValue result, entry.write(layers, inputs));
  Module module;
  HONE_ASSIGN_OR_RETURN(module.functions.emplace_back(),
                        std::move(builder).Finish(result.id, {entry.output}));
  return module;
}

}  // namespace

std::vector<std::string_view> ZooModelNames() {
  std::vector<std::string_view> names;
  for (const ZooEntry& entry : Entries()) names.push_back(entry.name);
  return names;
}

absl::StatusOr<Module> BuildZooModel(std::string_view name, const frontend::LoadOptions& options) {
  for (const ZooEntry& entry : Entries()) {
    if (entry.name != name) continue;
    absl::StatusOr<Module> module = Build(entry, options);
    if (!module.ok()) return At(absl::StrCat("zoo:", name), module.status());
    return module;
  }
  return InvalidError("zoo:", name, ": there is no such built-in network; choose from zoo:",
                      absl::StrJoin(ZooModelNames(), ", zoo:"));
}

}  // namespace hone::models
