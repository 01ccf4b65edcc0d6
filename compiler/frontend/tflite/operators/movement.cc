// Shapes, and the operators that cut, join, repeat or pad tensors.

#include <algorithm>

#include "compiler/frontend/formulas/formulas.h"
#include "compiler/frontend/formulas/layer_parts.h"
#include "compiler/frontend/tflite/integers.h"
#include "compiler/frontend/tflite/operators.h"

namespace hone::frontend::tflite {
namespace {

using enum Op;

Results ShapeVector(LiteCall& call) {
  Sizes shape = ShapeOf(call.In(0));
  if (call.input(0).is_complex) shape.pop_back();
  if (call.op() == "RANK") return call.Of(call.SizeScalar(DType::kInt32, std::ssize(shape)));
  const TypedValue vector = Must(call.SizeVector(shape));
  if (!shape.IsFixed()) call.known().SetElements(vector.id, shape);
  return call.Of(vector);
}

Results BroadcastShapes(LiteCall& call) {
  const auto length = [&](int index) {
    return Must(FixedSize(ShapeOf(call.In(index)).at(0), "a shape"));
  };
  const auto padded = [&](int index) {
    return call.In(index).Pad(0, std::max(length(0), length(1)) - length(index), 0, 1);
  };
  return padded(0).Equals(1).Choose(padded(1), padded(0));
}

// The shape was an option before it became an input.
Results Reshape(LiteCall& call) {
  const std::vector<int32_t> option = call.options().List<int32_t>(0);
  const bool has_input = call.Has(1) && RankOf(call.In(1)) == 1;
  const Sizes shape = has_input ? call.SizeList(1) : Sizes(option.begin(), option.end());
  return call.In(0).Reshape(!has_input && shape == Sizes{0}
                                ? Sizes()
                                : CompletedShape(shape, ShapeOf(call.In(0)).Product()));
}

Results Squeeze(LiteCall& call) {
  const std::vector<int32_t> axes = call.options().List<int32_t>(0);
  return call.In(0).Apply(
      kSqueeze, axes.empty() ? Attributes() : Attributes{{"axis", Ints(axes.begin(), axes.end())}});
}

int64_t NewAxis(LiteCall& call, int64_t axis) {
  return Must(ResolveAxis(axis, RankOf(call.In(0)) + 1));
}

Results Join(LiteCall& call) {
  enum : uint8_t { kAxis, kActivation };
  const Term joined = Concatenate(call.AllInputs(), call.Axis(call.Int(kAxis)));
  return call.output().IsQuantized() ? Clamped(joined, call.output(), call.Byte(kActivation))
                                     : Activated(joined, call.Byte(kActivation));
}

Results Unpack(LiteCall& call) {
  std::vector<Term> parts;
  for (int part = 0; part < call.output_count(); ++part)
    parts.push_back(call.In(0).At(call.Axis(call.Int(1)), part));
  return parts;
}

Results Split(LiteCall& call) {
  const bool is_even = call.op() == "SPLIT";
  const Term x = call.In(is_even ? 1 : 0);
  const int64_t axis = call.Axis(call.KnownInts(is_even ? 0 : 2).at(0), is_even ? 1 : 0);
  const Size length = ShapeOf(x)[axis];
  Sizes lengths = is_even ? Sizes(call.output_count(), FloorDiv(length, call.output_count()))
                          : call.SizeList(1);
  Size rest = length - 1;
  for (const Size& given : lengths) rest -= given;
  std::ranges::replace(lengths, Size(-1), rest);
  std::vector<Term> parts;
  for (Size first = 0; const Size& count : lengths)
    parts.push_back(x.Part(axis, std::exchange(first, first + count), count));
  return parts;
}

Results Slice(LiteCall& call) {
  const Sizes firsts = call.SizeList(1);
  const Sizes counts = call.SizeList(2);
  Term x = call.In(0);
  for (int64_t axis = 0; axis < RankOf(x); ++axis)
    x = x.Part(axis, firsts.at(axis),
               counts.at(axis) == -1 ? ShapeOf(x)[axis] - firsts[axis] : counts[axis]);
  return x;
}

// As Python's x[...]. Bit i of each mask concerns the i-th thing between the brackets.
Results StridedSlice(LiteCall& call) {
  enum : uint8_t { kNoBegin, kNoEnd, kEllipsis, kNewAxis, kOnePlace, kEndsAreCounts };
  const Sizes begins = call.SizeList(1);
  const Sizes ends = call.SizeList(2);
  const Ints steps = call.KnownInts(3);
  Expect(std::ssize(begins) < kMaxRank, "it has too many indices");
  const auto is = [&](int mask, size_t i) {
    return (static_cast<uint64_t>(call.Int(mask)) >> i & 1U) != 0;
  };
  Term x = call.In(0);
  int64_t axis = 0;
  for (size_t i = 0; i < begins.size(); ++i) {
    if (is(kEllipsis, i)) {
      axis = RankOf(x);
      for (size_t later = i + 1; later < begins.size(); ++later)
        axis -= is(kNewAxis, later) ? 0 : 1;
    } else if (is(kNewAxis, i)) {
      x = x.Unsqueeze(axis++);
    } else if (const Size length = ShapeOf(x).at(axis); is(kOnePlace, i)) {
      x = x.At(axis, is(kNoBegin, i) ? 0 : (-begins[i]).IfPositive(begins[i] + length, begins[i]));
    } else {
      const int64_t far = steps.at(i) > 0 ? INT64_MAX : -INT64_MAX;
      const Size begin = is(kNoBegin, i) ? (steps[i] > 0 ? 0 : -1) : begins[i];
      const Size end = call.Flag(kEndsAreCounts) ? begin + ends.at(i) : ends.at(i);
      x = call.Of(call.Slice(x, axis++, begin, is(kNoEnd, i) ? far : end, steps[i]));
    }
  }
  return x;
}

// The starts are moved so that the update fits.
Results UpdateSlice(LiteCall& call) {
  const Term x = call.In(0);
  const Sizes starts = call.SizeList(2);
  const Sizes shape = ShapeOf(call.In(1));
  std::vector<Term> around = {x};
  Sizes firsts;
  for (int64_t axis = 0; axis < RankOf(x); ++axis) {
    firsts.push_back(Max(Min(starts.at(axis), ShapeOf(x)[axis] - shape.at(axis)), 0));
    around.push_back(around.back().Part(axis, firsts[axis], shape[axis]));
  }
  Term updated = call.In(1);
  for (int64_t axis = RankOf(x); axis-- > 0;)
    updated = ReplacePart(around[axis], axis, firsts[axis], updated);
  return updated;
}

std::vector<Sizes> ReadWidths(LiteCall& call) {
  const Sizes given = call.SizeList(1);
  std::vector<Sizes> widths;
  for (int64_t axis = 0; axis < RankOf(call.In(0)); ++axis)
    widths.push_back({given.at(2 * axis), given.at(2 * axis + 1)});
  return widths;
}

Results Pad(LiteCall& call) {
  const Term x = call.In(0);
  return x.With(kPad, call.Has(2) ? call.In(2).Reshape({}) : ZeroOf(x, call.output()),
                {{"pad_width", ReadWidths(call)}});
}

Results Mirror(LiteCall& call) {
  const std::vector<Sizes> widths = ReadWidths(call);
  Term x = call.In(0);
  const bool repeats_edge = call.Flag(0);
  if (!repeats_edge) return x.Apply(kPad, {{"pad_width", widths}, {"pad_mode", "reflect"}});
  for (int64_t axis = 0; axis < RankOf(x); ++axis) {
    if (widths[axis] == Sizes{0, 0}) continue;
    const Size length = ShapeOf(x)[axis];
    x = Concatenate({x.Part(axis, 0, widths[axis][0]).Reverse(axis), x,
                     x.Part(axis, length - widths[axis][1], widths[axis][1]).Reverse(axis)},
                    axis);
  }
  return x;
}

Results Reverse(LiteCall& call) {
  Term x = call.In(0);
  for (const int64_t axis : call.KnownInts(1)) x = x.Reverse(call.Axis(axis));
  return x;
}

Results Range(LiteCall& call) {
  const DType type = Must(call.output().type);
  if (IsFloat(type))
    return call.Of(Arange(call, Must(call.In(0)), Must(call.In(1)), Must(call.In(2)), type));
  const Size start = call.SizeList(0).at(0);
  const Size step = call.SizeList(2).at(0);
  Expect(step != 0, "its step is 0");
  return Count(call, Max(-FloorDiv(start - call.SizeList(1).at(0), step), 0)) * step + start;
}

}  // namespace

std::vector<LiteOperator> Movement() {
  using enum LiteOperator::Kind;
  return {
      {"SHAPE RANK", ShapeVector, kOwn, 1},
      {"BROADCAST_ARGS", BroadcastShapes},
      {"RESHAPE", Reshape, kMoves, 1},
      {"SQUEEZE", Squeeze, kMoves, 1},
      {"EXPAND_DIMS",
       [](LiteCall& call) -> Results {
         return call.In(0).Unsqueeze(NewAxis(call, call.KnownInts(1).at(0)));
       },
       kMoves},
      {"TRANSPOSE",
       [](LiteCall& call) -> Results { return call.In(0).Transpose(call.KnownInts(1)); }, kMoves},
      {"CONCATENATION", Join, kMoves, 2},
      {"PACK",
       [](LiteCall& call) -> Results {
         return Stack(call.AllInputs(), NewAxis(call, call.Int(1)));
       },
       kMoves, 2},
      {"UNPACK", Unpack, kMoves, 2},
      {"SPLIT SPLIT_V", Split, kMoves, 1},
      {"SLICE", Slice, kMoves},
      {"STRIDED_SLICE", StridedSlice, kMoves, 6},
      {"DYNAMIC_UPDATE_SLICE", UpdateSlice, kMoves},
      {"PAD PADV2", Pad, kMoves},
      {"MIRROR_PAD", Mirror, kMoves, 1},
      {"REVERSE_V2", Reverse, kMoves},
      {"TILE",
       [](LiteCall& call) -> Results {
         return call.In(0).Apply(kTile, {{"reps", call.SizeList(1)}});
       },
       kMoves},
      {"BROADCAST_TO",
       [](LiteCall& call) -> Results { return call.In(0).BroadcastTo(call.SizeList(1)); }, kMoves},
      {"FILL", [](LiteCall& call) -> Results { return call.In(1).BroadcastTo(call.SizeList(0)); },
       kMoves},
      {"ZEROS_LIKE",
       [](LiteCall& call) -> Results {
         return call.In(0).Like(0).BroadcastTo(ShapeOf(call.In(0)));
       }},
      {"RANGE", Range},
  };
}

}  // namespace hone::frontend::tflite
