// Pools, resizing, and blocks of pixels.

#include "compiler/frontend/formulas/layer_parts.h"
#include "compiler/frontend/formulas/resampling.h"
#include "compiler/frontend/tflite/integers.h"
#include "compiler/frontend/tflite/operators.h"
#include "compiler/frontend/tflite/operators/windows.h"

namespace hone::frontend::tflite {
namespace {

using enum Op;

Results Pool(LiteCall& call) {
  enum : uint8_t { kWidth = 3, kHeight, kActivation };
  const SlidingWindow window =
      ReadWindow(call, ShapeOf(call.In(0)), {call.Int(kHeight), call.Int(kWidth)});
  Attributes attributes = window.ToAttributes();
  attributes.Set("pool_size", window.kernel);
  attributes.Set("layout", "NHWC");
  const Op op = call.op() == "MAX_POOL_2D" ? kMaxPool2d : kAvgPool2d;
  if (!IsPlainBytes(call.input(0)) || !IsPlainBytes(call.output())) {
    const Term x = call.Real(0);
    return Activated(call.op() == "L2_POOL_2D" ? (x * x).Apply(op, attributes).Apply(kSqrt)
                                               : x.Apply(op, attributes),
                     call.Byte(kActivation));
  }
  if (op == kMaxPool2d)
    return Clamped(call.In(0).Apply(op, attributes), call.output(), call.Byte(kActivation));
  // An average of integers truncates. That of their doubles shows which way to round.
  const Term doubled = (call.In(0).Cast(DType::kInt16) * 2).Apply(op, attributes);
  return Clamped((doubled + doubled.Apply(kSign)) / 2, call.output(), call.Byte(kActivation));
}

Results ResizeBilinear(LiteCall& call) {
  enum : uint8_t { kAlignsCorners = 2, kHasCentres };
  const Sizes sizes = call.SizeList(1);
  const char* mode = call.Flag(kAlignsCorners)
                         ? "align_corners"
                         : (call.Flag(kHasCentres) ? "half_pixel" : "asymmetric");
  Term x = call.In(0);
  for (const int64_t axis : {2, 1})
    x = ResampleAxis(x, axis, SourcePlaces(call, mode, ShapeOf(x).at(axis), sizes.at(axis - 1)), {},
                     /*excludes_outside=*/false);
  return x;
}

// In float32, whose rounding decides which element some places fall on.
Results ResizeNearest(LiteCall& call) {
  enum : uint8_t { kAlignsCorners, kHasCentres };
  const Sizes sizes = call.SizeList(1);
  const int corner = call.Flag(kAlignsCorners) ? 1 : 0;
  Term x = call.In(0);
  for (const int64_t axis : {2, 1}) {
    const Term index =
        Count(call, sizes.at(axis - 1), DType::kFloat32) + (call.Flag(kHasCentres) ? 0.5 : 0);
    const Term sources =
        index * (index.Like(ShapeOf(x).at(axis) - corner) / Max(sizes[axis - 1] - corner, 1));
    x = x.Take(axis, sources.Apply(corner == 1 ? kRound : kFloor).Cast(DType::kInt64));
  }
  return x;
}

Results MoveBlocks(LiteCall& call) {
  const int64_t block = call.Int(0);
  Expect(RankOf(call.In(0)) == 4 && block > 0, "it takes images, and a positive block size");
  const TypedValue x = Must(ChannelsFirst(call.In(0)));
  return ChannelsLast(call.Of(call.op() == "SPACE_TO_DEPTH"
                                  ? BlocksToDepth(call, x, block)
                                  : DepthToBlocks(call, x, block, /*is_dcr=*/true)));
}

// Each spatial axis hands the place within its blocks to the front of the batch, from the last on.
Results SpaceToBatch(LiteCall& call) {
  const Ints blocks = call.KnownInts(1);
  const Sizes widths = call.SizeList(2);
  Term x = call.In(0);
  for (auto axis = std::ssize(blocks); axis > 0; --axis) {
    Expect(axis < RankOf(x) && blocks[axis - 1] > 0, "its blocks do not suit its input");
    x = x.Pad(axis, widths.at(2 * axis - 2), widths.at(2 * axis - 1), ZeroOf(x, call.output()));
    Sizes shape = ShapeOf(x);
    shape[axis] = FloorDiv(shape[axis], blocks[axis - 1]);
    Sizes cut = shape;
    cut.insert(cut.begin() + axis + 1, blocks[axis - 1]);
    shape[0] *= blocks[axis - 1];
    x = x.Reshape(cut).MoveAxis(axis + 1, 0).Reshape(shape);
  }
  return x;
}

Results BatchToSpace(LiteCall& call) {
  const Ints blocks = call.KnownInts(1);
  const Sizes crops = call.SizeList(2);
  Term x = call.In(0);
  for (int64_t axis = 1; axis <= std::ssize(blocks); ++axis) {
    Expect(axis < RankOf(x) && blocks[axis - 1] > 0, "its blocks do not suit its input");
    Sizes shape = ShapeOf(x);
    shape[0] = FloorDiv(shape[0], blocks[axis - 1]);
    Sizes cut = shape;
    cut.insert(cut.begin(), blocks[axis - 1]);
    shape[axis] *= blocks[axis - 1];
    const Size& before = crops.at(2 * axis - 2);
    x = x.Reshape(cut)
            .MoveAxis(0, axis + 1)
            .Reshape(shape)
            .Part(axis, before, shape[axis] - before - crops.at(2 * axis - 1));
  }
  return x;
}

}  // namespace

std::vector<LiteOperator> Images() {
  using enum LiteOperator::Kind;
  return {
      {"AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D", Pool, kOwn, 6},
      {"RESIZE_BILINEAR", ResizeBilinear, kFloats, 4},
      {"RESIZE_NEAREST_NEIGHBOR", ResizeNearest, kMoves, 2},
      {"SPACE_TO_DEPTH DEPTH_TO_SPACE", MoveBlocks, kMoves, 1},
      {"SPACE_TO_BATCH_ND", SpaceToBatch, kMoves},
      {"BATCH_TO_SPACE_ND", BatchToSpace, kMoves},
  };
}

}  // namespace hone::frontend::tflite
