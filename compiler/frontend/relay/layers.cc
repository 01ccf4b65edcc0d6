// Relay's layers that are not hone's own.
#include <algorithm>
#include <cmath>
#include <string>

#include "compiler/frontend/formulas/layer_parts.h"
#include "compiler/frontend/formulas/statistics.h"
#include "compiler/frontend/relay/relay_call.h"
#include "compiler/ops/ops.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum Op;

ValueOr Square(RelayCall& c, const ValueOr& x) { return c.Call(kMultiply, {x, x}); }

ValueOr LocalResponseNorm(RelayCall& c) {
  HONE_ASSIGN_OR_RETURN(const int64_t axis, c.Axis(c.x().rank(), 1));
  const int64_t size = c.Counts("size", 1, 1, Ints{5})[0];
  const Sizes& shape = c.x().sizes();
  const ValueOr rows = c.Reshape(Square(c, c.x()), {shape.Product(0, axis), shape[axis],
                                                    shape.Product(axis + 1, c.x().rank())});
  const ValueOr means = c.Call(kAvgPool1d, {rows},
                               {{"pool_size", size},
                                {"padding", Ints{size / 2, (size - 1) / 2}},
                                {"layout", "NWC"},
                                {"count_include_pad", true}});
  const ValueOr base = c.Call(
      kAdd,
      {c.Call(kMultiply, {c.Reshape(means, shape), c.Float("alpha", 1e-4)}), c.Float("bias", 2)});
  return c.Call(kDivide, {c.x(), c.Call(kPower, {base, c.Float("beta", 0.75)})});
}

// An instance norm has a group for each channel.
ValueOr GroupNorm(RelayCall& c) {
  HONE_ASSIGN_OR_RETURN(const int64_t axis, c.Axis(c.x().rank(), 1));
  Sizes shape = c.x().sizes();
  const bool has_groups = c.name == "nn.group_norm";
  const Size groups = has_groups ? c.Int("num_groups") : shape[axis];
  if (groups.IsAtMost(0) || (shape[axis].IsFixed() && !shape[axis].DividedExactly(groups)))
    return InvalidError(groups, " groups do not divide ", shape[axis], " channels");
  shape[axis] = has_groups ? FloorDiv(shape[axis], groups) : 1;
  shape.insert(shape.begin() + axis, groups);
  Ints within;
  for (int64_t other = 1; other < std::ssize(shape); ++other) {
    if (other != axis) within.push_back(other);
  }
  const Term grouped = Term(c, c.x()).Reshape(shape);
  ValueOr y = Standardize(grouped, within, c.Float("epsilon", 1e-5)).result.Reshape(c.x().sizes());
  if (c.Bool("scale", true))
    y = c.Call(kMultiply, {y, c.AlongAxis(c.operands[1], axis, c.x().rank())});
  return c.Bool("center", true) ? c.Call(kBiasAdd, {y, c.operands[2]}, {{"axis", axis}}) : y;
}

ValueOr L2Normalize(RelayCall& c) {
  const ValueOr squares =
      c.Call(kSum, {Square(c, c.x())}, {{"axis", c.attributes["axis"]}, {"keepdims", true}});
  return c.Call(kMultiply, {c.x(), c.Call(kRsqrt, {c.Call(kMaximum, {squares, c.Float("eps")})})});
}

ValueOr CrossEntropy(RelayCall& c) {
  if (c.x().rank() != 2 || WithoutSymbols(c.x().type) != WithoutSymbols(c.operands[1].type))
    return InvalidError("it takes two matrices of one type");
  const ValueOr logits = c.name == "nn.cross_entropy" ? c.Call(kLog, {c.x()}) : c.x();
  return c.Call(kDivide, {c.Call(kSum, {c.Call(kMultiply, {logits, c.operands[1]})}),
                          c.SizeScalar(c.x().dtype(), -c.x().sizes()[0])});
}

template <int kRank>
ValueOr ConvolveTransposed(RelayCall& c) {
  if (c.String("out_layout", c.String("data_layout", "")) != c.String("data_layout", ""))
    return UnsupportedError("out_layout must equal data_layout");
  return InStandardLayout(c, "data_layout", kRank, [&](const TypedValue& data) -> ValueOr {
    const DType type = c.ElementType("out_dtype", data.dtype());
    HONE_ASSIGN_OR_RETURN(const Ints order,
                          StandardOrder(c.attributes["kernel_layout"], "IO", kRank + 2));
    HONE_ASSIGN_OR_RETURN(const TypedValue weights,
                          c.Cast(c.Call(kTranspose, {c.operands[1]}, {{"axes", order}}), type));
    HONE_ASSIGN_OR_RETURN(const TypedValue x, c.Cast(data, type));
    if (weights.type.HasOpenSize())
      return UnsupportedError("the sizes of its weights must be fixed");
    const int64_t groups = c.Int("groups", 1);
    if (groups < 1 || weights.shape()[0] % groups != 0 ||
        weights.shape()[0] != x.sizes()[1].AsInt().value_or(weights.shape()[0]) ||
        ElementCount(weights.shape()) == 0) {
      return InvalidError("the weights ", ToString(c.operands[1].type), " do not take ",
                          x.sizes()[1], " channels in ", groups, " groups");
    }
    const Ints strides = c.Counts("strides", kRank, 1, Ints{1});
    const Ints dilation = c.Counts("dilation", kRank, 1, Ints{1});
    const Ints padding = c.Counts("padding", 2 * kRank, 0, Ints{0});
    const Ints extra = c.Counts("output_padding", kRank, 0, Ints{0});
    std::vector<TransposedAxis> axes;
    for (int k = 0; k < kRank; ++k) {
      HONE_RETURN_IF_ERROR(Type::Tensor(type, {std::max(x.shape()[2 + k], weights.shape()[2 + k]),
                                               std::max(strides[k], dilation[k])})
                               .Check());
      const Size reach =
          (x.sizes()[2 + k] - 1) * strides[k] + (weights.shape()[2 + k] - 1) * dilation[k] + 1;
      axes.push_back({strides[k], dilation[k], padding[k],
                      reach - padding[k] - padding[kRank + k] + extra[k]});
      if (axes.back().outputs.IsAtMost(0)) return InvalidError("the padding leaves no result");
    }
    return TransposedConvolution(c, x, weights, groups, axes);
  });
}

template <Op kOp>
ValueOr PoolBackwards(RelayCall& c) {
  CallNode pool{kOp, c.attributes};
  HONE_ASSIGN_OR_RETURN(const Type result, ops::CheckCall(pool, {&c.operands[1].type, 1}));
  if (WithoutSymbols(result) != WithoutSymbols(c.x().type) || !IsFloat(result.dtype()))
    return InvalidError("operand 1 must be floats, and ", ToString(result));
  return PoolGradient(c, pool, c.operands[1], c.x());
}

ValueOr DepthToSpace(RelayCall& c) {
  return InStandardLayout(c, "layout", 2, [&](const TypedValue& x) -> ValueOr {
    const int64_t block = c.Counts("block_size", 1, 1, Ints{1})[0];
    if (c.name == "nn.space_to_depth") return BlocksToDepth(c, x, block);
    return DepthToBlocks(c, x, block, c.String("mode", "DCR") == "DCR");
  });
}

// The blocks' axes follow the batch's. A block's offset is the outer part of the new batch.
ValueOr MoveBlocks(RelayCall& c) {
  const bool to_batch = c.name == "nn.space_to_batch_nd";
  const Attribute& margins = c.attributes[to_batch ? "paddings" : "crops"];
  const int64_t rank = std::ssize(c.IntList("block_shape"));
  if (rank < 1 || rank >= c.x().rank() || margins.As<Attribute::List>() == nullptr ||
      std::ssize(margins.AsList()) != rank) {
    return InvalidError("it needs a block size and two margins for each spatial axis");
  }
  const Ints blocks = c.Counts("block_shape", rank, 1);
  HONE_RETURN_IF_ERROR(Type::Tensor(DType::kBool, blocks).Check());
  Attribute::List widths(c.x().rank(), Ints{0, 0});
  std::ranges::copy(margins.AsList(), widths.begin() + 1);
  HONE_ASSIGN_OR_RETURN(const TypedValue padded,
                        c.Call(kPad, {c.x(), c.Float("pad_value", 0)}, {{"pad_width", widths}}));
  Sizes whole = (to_batch ? padded : c.x()).sizes();
  Sizes spatial = {to_batch ? whole[0] : FloorDiv(whole[0], ElementCount(blocks))};
  Sizes batched = blocks;
  Ints order(2 * rank + 2, 2 * rank + 1);  // From `spatial` to `batched`.
  order[rank] = 0;
  batched.push_back(spatial[0]);
  for (int64_t k = 0; k < rank; ++k) {
    batched.push_back(to_batch ? FloorDiv(whole[1 + k], blocks[k]) : whole[1 + k]);
    spatial.insert(spatial.end(), {batched.back(), blocks[k]});
    order[k] = 2 + 2 * k;
    order[rank + 1 + k] = 1 + 2 * k;
  }
  spatial.push_back(batched.emplace_back(whole.Product(rank + 1, c.x().rank())));
  HONE_ASSIGN_OR_RETURN(const TypedValue moved,
                        to_batch
                            ? c.Transpose(c.Reshape(padded, spatial), order)
                            : c.Transpose(c.Reshape(c.x(), batched), InversePermutation(order)));
  whole[0] = to_batch ? spatial[0] * ElementCount(blocks) : spatial[0];
  for (int64_t k = 0; k < rank; ++k) whole[1 + k] = spatial[1 + 2 * k] * (to_batch ? 1 : blocks[k]);
  if (to_batch) return c.Reshape(moved, whole);
  for (Attribute& pair : widths) pair = Ints{-pair.AsInts()[0], -pair.AsInts()[1]};
  return c.Call(kPad, {c.Reshape(moved, whole)}, {{"pad_width", widths}});
}

ValueOr MirrorPad(RelayCall& c) {
  const Attribute& widths = c.attributes["pad_width"];
  ValueOr result = c.Call(kPad, {c.x()}, {{"pad_width", widths}, {"pad_mode", "reflect"}});
  if (!result.ok() || c.String("mode", "SYMMETRIC") == "REFLECT") return result;
  result = c.x();
  for (int64_t axis = 0; axis < c.x().rank(); ++axis) {
    const Ints margins = widths.AsList()[axis].AsInts();
    const Size& size = c.x().sizes()[axis];
    if (margins == Ints{0, 0}) continue;
    const ValueOr i = c.Call(
        kSubtract, {c.Iota(margins[0] + size + margins[1]), static_cast<double>(margins[0])});
    const ValueOr places =
        c.Call(kMinimum, {c.Call(kMaximum, {i, c.Call(kSubtract, {-1.0, i})}),
                          c.Call(kSubtract, {c.SizeScalar(DType::kInt64, 2 * size - 1), i})});
    result = c.Call(kTake, {result, places}, {{"axis", axis}});
  }
  return result;
}

}  // namespace

std::vector<RelayOperator> RelayLayers() {
  constexpr std::string_view kTransposed =
      "channels kernel_size strides padding output_padding dilation groups data_layout "
      "kernel_layout out_layout out_dtype";
  return {
      {"nn.lrn", LocalResponseNorm, 1, "size axis bias alpha beta"},
      {"nn.instance_norm", GroupNorm, 3, "axis epsilon center scale"},
      {"nn.group_norm", GroupNorm, 3, "num_groups axis epsilon center scale"},
      {"nn.l2_normalize", L2Normalize, 1, "eps axis"},
      {"nn.cross_entropy", CrossEntropy, 2, ""},
      {"nn.cross_entropy_with_logits", CrossEntropy, 2, ""},
      {"nn.conv1d_transpose", ConvolveTransposed<1>, 2, kTransposed},
      {"nn.conv2d_transpose", ConvolveTransposed<2>, 2, kTransposed},
      {"nn.conv3d_transpose", ConvolveTransposed<3>, 2, kTransposed},
      {"nn.avg_pool2d_grad", PoolBackwards<kAvgPool2d>, 2, "*"},
      {"nn.max_pool2d_grad", PoolBackwards<kMaxPool2d>, 2, "*"},
      {"nn.depth_to_space", DepthToSpace, 1, "block_size layout mode"},
      {"nn.space_to_depth", DepthToSpace, 1, "block_size layout mode"},
      {"nn.space_to_batch_nd", MoveBlocks, 1, "block_shape paddings pad_value"},
      {"nn.batch_to_space_nd", MoveBlocks, 1, "block_shape crops"},
      {"nn.mirror_pad", MirrorPad, 1, "pad_width mode"},
  };
}

}  // namespace hone::frontend
