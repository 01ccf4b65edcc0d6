// The operators that copy, join, repeat, pad or mask tensors.

#include <algorithm>

#include "compiler/frontend/formulas/formulas.h"
#include "compiler/frontend/formulas/layer_parts.h"
#include "compiler/frontend/torch/operators.h"
#include "compiler/frontend/torch/operators/parts.h"

namespace hone::frontend::torch {
namespace {

using enum Op;

Term AsResult(AtenCall& call, const Value& tensor) {
  return Converted(call, tensor, call.result_type());
}

Value Copy(AtenCall& call) { return AsResult(call, call["src"]).BroadcastTo(ShapeOf(call.self())); }

Value Join(AtenCall& call) {
  const auto rank = std::ssize(call.result().sizes);
  const std::string& op = call.op();
  std::vector<Term> parts;
  for (const Term& given : call.Tensors(call[0])) {
    Term part = AsResult(call, given);
    if (op.ends_with("stack") && op != "stack") {
      if (RankOf(part) == 0) part = part.Unsqueeze(0);
      if (RankOf(part) == 1 && rank > 1) part = part.Unsqueeze(op == "column_stack" ? 1 : 0);
      if (RankOf(part) == 2 && op == "dstack") part = part.Unsqueeze(2);
    }
    // An empty vector goes with any shape.
    if (op == "stack" || RankOf(part) == rank || ShapeOf(part) != Sizes{0}) parts.push_back(part);
  }
  int64_t axis = call.Int("dim", op == "dstack" ? 2 : 0);
  if (op == "hstack" || op == "column_stack") axis = std::min<int64_t>(rank - 1, 1);
  Expect(!parts.empty(), "it has no parts");
  return (op == "stack" ? Stack(parts, Must(ResolveAxis(axis, rank)))
                        : Concatenate(parts, Must(ResolveAxis(axis, rank))));
}

Value Tile(AtenCall& call) {
  const Sizes repeats = call.SizeList(call.Has("dims") ? "dims" : "repeats");
  return repeats.empty() ? call.self() : call.self().Apply(kTile, {{"reps", repeats}});
}

// For each place in the result, which element it repeats.
Term Repeated(AtenCall& call, const Term& counts) {
  const Term ends =
      RunningSum(counts.Cast(DType::kInt64).Within(0, kMaxElements, "the count"), 0, false, false);
  const Size total = call.Has("output_size") ? call.OneSize("output_size")
                                             : Max(Must(call.SizesIn(counts.Apply(kSum)))[0], 0);
  const Term marks = ScatterRows(ends.Like(0).BroadcastTo({total}), ends,
                                 ends.Like(1).BroadcastTo(ShapeOf(ends)), "add");
  return RunningSum(marks, 0, false, false);
}

Value RepeatEach(AtenCall& call) {
  if (call.overload() == "Tensor") return Repeated(call, call.self());
  const Term x = call.Has("dim") ? call.Vector() : call.self().Flatten();
  const int64_t axis = call.Has("dim") ? call.Axis("dim") : 0;
  const Sizes shape = ShapeOf(x);
  if (call["repeats"].IsTensor())
    return x.Take(axis, Repeated(call, call.In("repeats").BroadcastTo({shape[axis]})));
  const Sizes spread = Replaced(shape, axis + 1, axis + 1, {call.OneSize("repeats")});
  return x.Unsqueeze(axis + 1).BroadcastTo(spread).Reshape(Merged(spread, axis, axis + 2));
}

Value Flip(AtenCall& call) {
  Term x = call.Vector();
  const Ints axes =
      call.op() == "flip" ? call.IntList("dims") : Ints{call.op() == "fliplr" ? 1 : 0};
  for (const int64_t axis : Must(ResolveAxes(axes, RankOf(x)))) x = x.Reverse(axis);
  return x;
}

Value Roll(AtenCall& call) {
  const Ints axes = call.IntList("dims", Ints());
  const Sizes shifts = call.SizeList("shifts");
  Term x = axes.empty() ? call.self().Flatten() : call.self();
  for (size_t i = 0; i < shifts.size(); ++i) {
    const int64_t axis = Must(ResolveAxis(axes.empty() ? 0 : axes.at(i), RankOf(x)));
    const Sizes shape = ShapeOf(x);
    const Size cut = FloorMod(-shifts[i], Max(shape[axis], 1));
    if (cut != 0)
      x = Concatenate({x.Part(axis, cut, shape[axis] - cut), x.Part(axis, 0, cut)}, axis)
              .Reshape(shape);
  }
  return x.Reshape(ShapeOf(call.self()));
}

Value QuarterTurns(AtenCall& call) {
  const Ints axes = Must(ResolveAxes(call.IntList("dims", Ints{0, 1}), RankOf(call.self())));
  Term x = call.self();
  for (int64_t turn = 0; turn < (call.Int("k", 1) % 4 + 4) % 4; ++turn)
    x = Swapped(x.Reverse(axes.at(1)), axes[0], axes[1]);
  return x;
}

// The widths start with those of the last axis.
Value Pad(AtenCall& call) {
  const Sizes given = call.SizeList(call.Has("pad") ? "pad" : "padding");
  const std::string mode = call.Text("mode", call.op());
  Term x = call.self();
  std::vector<Sizes> widths(RankOf(x), Sizes{0, 0});
  for (size_t i = 0; i < given.size(); ++i) widths.at(widths.size() - 1 - i / 2)[i % 2] = given[i];
  if (std::ranges::count(given, Size(0)) == std::ssize(given)) return x;
  if (mode == "pad" || mode.starts_with("constant"))
    return x.With(kPad, call.Has("value") ? AsResult(call, call["value"]) : x.Like(0),
                  {{"pad_width", widths}});
  const std::string kind =
      mode.starts_with("refl") ? "reflect" : (mode.starts_with("repl") ? "edge" : "wrap");
  if (kind == "wrap") return x.Apply(kPad, {{"pad_width", widths}, {"pad_mode", kind}});
  // These mirror or repeat what a negative width then crops.
  std::vector<Sizes> crops = widths;
  for (size_t i = 0; i < 2 * widths.size(); ++i) {
    crops[i / 2][i % 2] = Min(widths[i / 2][i % 2], 0);
    widths[i / 2][i % 2] -= crops[i / 2][i % 2];
  }
  x = x.Apply(kPad, {{"pad_width", widths}, {"pad_mode", kind}});
  return crops == std::vector(crops.size(), Sizes{0, 0}) ? x
                                                         : x.Apply(kPad, {{"pad_width", crops}});
}

Value Triangular(AtenCall& call) {
  return Triangle(call.self(), call.Of(call.SizeScalar(DType::kInt64, call.OneSize("diagonal", 0))),
                  call.op() == "triu");
}

Term ReplaceDiagonal(const Term& base, const Term& elements, int64_t offset, int64_t first,
                     int64_t second) {
  return ScatterView(base, elements,
                     [&](const Term& x) { return DiagonalOf(x, offset, first, second); });
}

Value EmbedDiagonal(AtenCall& call) {
  const int64_t offset = call.Int(call.Has("diagonal") ? "diagonal" : "offset", 0);
  if (call.op() == "diag" && RankOf(call.self()) == 2) return DiagonalOf(call.self(), offset, 0, 1);
  const Term x = call.op() == "diagflat" ? call.self().Flatten() : call.Vector();
  Sizes shape = ShapeOf(x);
  const Ints pair = Must(ResolveAxes({call.Int("dim1", -2), call.Int("dim2", -1)}, RankOf(x) + 1));
  const Size side = shape.back() + std::abs(offset);
  shape.pop_back();
  for (const int64_t axis : {std::ranges::min(pair), std::ranges::max(pair)})
    shape.insert(shape.begin() + axis, side);
  return ReplaceDiagonal(x.Like(0).BroadcastTo(shape), x, offset, pair[0], pair[1]);
}

Value ScatterPart(AtenCall& call) {
  const Term elements = AsResult(call, call["src"]);
  if (call.op() == "slice_scatter") return ReplaceStretch(call, elements);
  if (call.op() == "select_scatter") return ReplaceSelected(call, elements);
  if (call.op() == "diagonal_scatter")
    return ReplaceDiagonal(call.self(), elements, call.Int("offset", 0), call.Int("dim1", 0),
                           call.Int("dim2", 1));
  RefuseIf(call[0].tensor == nullptr ||
               MemoryOrder(call[0].tensor->layout()) != FirstIntegers(RankOf(call.self())),
           "a tensor that is not contiguous");
  return ScatterView(call.self(), elements,
                     [&](const Term& x) { return Strided(call, x.Flatten()); });
}

Value ShufflePixels(AtenCall& call) {
  const Sizes shape = ShapeOf(call.self());
  const int64_t outer = std::ssize(shape) - 3;
  const TypedValue images = Must(call.self().Reshape(Merged(shape, 0, outer)));
  const Sizes& in = images.sizes();
  const bool grows = call.op() == "pixel_shuffle";
  const int64_t block = call.Int(grows ? "upscale_factor" : "downscale_factor");
  Expect(block > 0 && block <= INT32_MAX, "its factor is ", block);
  const Term moved = grows ? call.Of(DepthToBlocks(call, images, block, /*is_dcr=*/false))
                           : call.Of(images)
                                 .Reshape({in[0], in[1], FloorDiv(in[2], block), block,
                                           FloorDiv(in[3], block), block})
                                 .Transpose({0, 1, 3, 5, 2, 4})
                                 .Reshape({in[0], in[1] * block * block, FloorDiv(in[2], block),
                                           FloorDiv(in[3], block)});
  return moved.Reshape(Replaced(ShapeOf(moved), 0, 1, Replaced(shape, outer, outer + 3, {})));
}

Value ShuffleChannels(AtenCall& call) {
  const Sizes shape = ShapeOf(call.self());
  const Size groups = call.OneSize("groups");
  return Swapped(
             call.self().Reshape(Replaced(shape, 1, 2, {groups, FloorDiv(shape.at(1), groups)})), 1,
             2)
      .Reshape(shape);
}

Value BroadcastAll(AtenCall& call) {
  std::vector<Term> tensors = call.Tensors(call[0]);
  for (int64_t i = 0, count = std::ssize(tensors); call.op() == "meshgrid" && i < count; ++i)
    tensors[i] = tensors[i].AlongAxis(
        call.Text("indexing") == "xy" && count > 1 && i < 2 ? 1 - i : i, count);
  const Sizes shape = BroadcastShape(tensors);
  for (Term& tensor : tensors) tensor = tensor.BroadcastTo(shape);
  return tensors;
}

Value Resize(AtenCall& call) {
  RefuseIf(call[0].tensor == nullptr || !IsContiguous(call[0].tensor->layout()),
           "a tensor that is not contiguous");
  const Sizes shape = call.SizeList("size");
  return call.self()
      .Flatten()
      .Pad(0, 0, shape.Product() - ShapeOf(call.self()).Product())
      .Reshape(shape);
}

}  // namespace

std::vector<AtenOperator> Movement() {
  using enum AtenOperator::Kind;
  return {
      {"clone _to_copy", [](AtenCall& call) -> Value { return call.self(); }, "", kMoves},
      {"copy", Copy, "src", kMoves},
      {"cat concat concatenate stack hstack vstack dstack column_stack", Join, "dim", kMoves},
      {"repeat tile", Tile, "repeats dims", kMoves},
      {"repeat_interleave", RepeatEach, "repeats dim output_size", kExact},
      {"flip fliplr flipud", Flip, "dims", kMoves},
      {"roll", Roll, "shifts dims", kMoves},
      {"rot90", QuarterTurns, "k dims", kMoves},
      {"pad constant_pad_nd", Pad, "pad mode value", kExact},
      {"reflection_pad1d reflection_pad2d reflection_pad3d", Pad, "padding", kMoves},
      {"replication_pad1d replication_pad2d replication_pad3d", Pad, "padding", kMoves},
      {"tril triu", Triangular, "diagonal", kMoves},
      {"diag diag_embed diagflat", EmbedDiagonal, "diagonal offset dim1 dim2", kMoves},
      {"slice_scatter select_scatter diagonal_scatter as_strided_scatter", ScatterPart,
       "src dim start end step index offset dim1 dim2 size stride storage_offset", kMoves},
      {"pixel_shuffle pixel_unshuffle", ShufflePixels, "upscale_factor downscale_factor", kMoves},
      {"channel_shuffle native_channel_shuffle", ShuffleChannels, "groups", kMoves},
      {"broadcast_tensors meshgrid", BroadcastAll, "indexing", kExact},
      {"resize", Resize, "size", kExact},
  };
}

}  // namespace hone::frontend::torch
