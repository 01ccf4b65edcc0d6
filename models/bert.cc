// BERT's encoder, without its pooler.

#include <cmath>
#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "compiler/frontend/formulas/network_writer.h"
#include "compiler/graph/attributes.h"
#include "compiler/graph/op.h"
#include "compiler/tensor/dtype.h"
#include "models/layers.h"
#include "models/networks.h"
#include "support/status.h"

namespace hone::models {
namespace {

constexpr int64_t kPositions = 512;

frontend::ValueOr Embed(Layers& layers, const BertSize& size, const frontend::TypedValue& ids,
                        const frontend::TypedValue& segments) {
  layers.Name("embeddings");
  const auto look_up = [&](int64_t rows, const frontend::TypedValue& indices) {
    return layers.Call(Op::kTake, {layers.Weights({rows, size.width}, 1), indices},
                       {{"axis", 0}, {"mode", "checked"}});
  };
  const frontend::ValueOr tokens =
      layers.Call(Op::kAdd, {look_up(size.vocabulary, ids), look_up(2, segments)});
  const frontend::ValueOr positions =
      layers.Slice(layers.Weights({kPositions, size.width}, 1), 0, 0, ids.shape()[1]);
  return layers.LayerNorm(layers.Call(Op::kAdd, {tokens, positions}));
}

// What to add to the scores so that nothing attends to a token whose mask is 0.
frontend::ValueOr MaskPenalty(Layers& layers, const frontend::TypedValue& mask) {
  layers.Name("mask");
  const frontend::ValueOr kept =
      layers.Cast(layers.Reshape(mask, {mask.shape()[0], 1, 1, mask.shape()[1]}), DType::kFloat32);
  return layers.Call(Op::kMultiply, {layers.Call(Op::kSubtract, {1.0, kept}), -10000.0});
}

frontend::ValueOr Attend(Layers& layers, const std::string& name, const frontend::TypedValue& x,
                         const frontend::ValueOr& penalty, int64_t heads) {
  const int64_t width = x.shape()[2];
  const int64_t depth = width / heads;
  const auto project = [&](const char* role, const Ints& axes) {
    const frontend::ValueOr rows = layers.Linear(name + role, x, width);
    return layers.Transpose(layers.Reshape(rows, {x.shape()[0], x.shape()[1], heads, depth}), axes);
  };
  const frontend::ValueOr query = project(".query", {0, 2, 1, 3});
  const frontend::ValueOr key = project(".key", {0, 2, 3, 1});
  const frontend::ValueOr value = project(".value", {0, 2, 1, 3});

  layers.Name(name + ".scores");
  const frontend::ValueOr scores = layers.Call(
      Op::kMultiply,
      {layers.Call(Op::kMatmul, {query, key}), 1 / std::sqrt(static_cast<double>(depth))});
  const frontend::ValueOr shares =
      layers.Call(Op::kSoftmax, {layers.Call(Op::kAdd, {scores, penalty})});
  layers.Name(name + ".context");
  const frontend::ValueOr context =
      layers.Transpose(layers.Call(Op::kMatmul, {shares, value}), {0, 2, 1, 3});
  return layers.Linear(name + ".output", layers.Reshape(context, x.shape()), width);
}

}  // namespace

frontend::ValueOr BertEncoder(Layers& layers, const BertSize& size, const frontend::TypedValue& ids,
                              const frontend::TypedValue& mask,
                              const frontend::TypedValue& segments) {
  if (ids.shape()[1] > kPositions) {
    return InvalidError("it takes at most ", kPositions, " tokens, not ", ids.shape()[1]);
  }
  const frontend::ValueOr penalty = MaskPenalty(layers, mask);
  HONE_ASSIGN_OR_RETURN(frontend::TypedValue x, Embed(layers, size, ids, segments));
  for (int layer = 0; layer < size.layers; ++layer) {
    const std::string name = absl::StrCat("layer", layer);
    const frontend::ValueOr attention = Attend(layers, name + ".attention", x, penalty, size.heads);
    const frontend::ValueOr attended = layers.LayerNorm(layers.Call(Op::kAdd, {attention, x}));
    const frontend::ValueOr hidden =
        layers.Gelu(layers.Linear(name + ".intermediate", attended, 4 * size.width));
    const frontend::ValueOr output = layers.Linear(name + ".output", hidden, size.width);
    HONE_ASSIGN_OR_RETURN(x, layers.LayerNorm(layers.Call(Op::kAdd, {output, attended})));
  }
  return x;
}

}  // namespace hone::models
