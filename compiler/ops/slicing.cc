#include "compiler/ops/slicing.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/ops/indexing.h"
#include "compiler/ops/ops.h"
#include "support/status.h"

namespace hone {
namespace {

// The elements that a slice takes from one axis.
struct Range {
  int64_t first = 0;
  int64_t count = 0;
  int64_t step = 1;
};

std::vector<Range> WholeRanges(const Shape& shape) {
  std::vector<Range> ranges;
  for (const int64_t size : shape) ranges.push_back({.count = size});
  return ranges;
}

TensorRef Slice(WorkloadBuilder& builder, const TensorRef& data, std::span<const Range> ranges) {
  std::vector<Expr> shape;
  for (const Range& range : ranges) shape.emplace_back(range.count);
  return builder.Compute(shape, [&](const Indices& i) {
    Indices indices;
    for (size_t axis = 0; axis < ranges.size(); ++axis) {
      indices.push_back(i[axis] * ranges[axis].step + ranges[axis].first);
    }
    return data(indices);
  });
}

using Bound = std::optional<int64_t>;

// Python's begin:end:step.
Range ResolveRange(int64_t size, Bound begin, Bound end, int64_t step) {
  step = std::clamp(step, -size - 1, size + 1);
  const bool forward = step > 0;
  const int64_t low = forward ? 0 : -1;
  const int64_t high = low + size;
  const auto resolve = [&](Bound bound, int64_t fallback) {
    return bound ? std::clamp(*bound < 0 ? *bound + size : *bound, low, high) : fallback;
  };
  const int64_t first = resolve(begin, forward ? low : high);
  const int64_t stop = resolve(end, forward ? high : low);
  const int64_t count = (stop - first + step - (forward ? 1 : -1)) / step;
  if (count <= 0) return {};
  return {.first = first, .count = count, .step = count == 1 ? 1 : step};
}

// One for each of `count` axes. The list may be short, and may hold None.
absl::StatusOr<std::vector<Bound>> ReadBounds(OpCall& call, std::string_view name, size_t count) {
  std::vector<Bound> bounds(count);
  const Attribute& given = call.Raw(name);
  if (given.IsNone()) return bounds;
  const auto* list = given.As<Attribute::List>();
  if (list == nullptr || list->size() > count ||
      !std::ranges::all_of(*list, [](const Attribute& item) {
        return item.IsNone() || item.As<int64_t>() != nullptr;
      })) {
    return InvalidError("attribute ", name, " must be a list of at most ", count, " integers, not ",
                        ToString(given));
  }
  for (size_t k = 0; k < list->size(); ++k) {
    if (!(*list)[k].IsNone()) bounds[k] = (*list)[k].AsInt();
  }
  return bounds;
}

void RecordRanges(OpCall& call, std::span<const Range> ranges) {
  const Shape shape = call.shape(0);
  Ints begin;
  Ints end;
  Ints strides;
  for (size_t axis = 0; axis < ranges.size(); ++axis) {
    const auto [first, count, step] = ranges[axis];
    const int64_t stop = first + (count - 1) * step + (step > 0 ? 1 : -1);
    begin.push_back(first);
    end.push_back(stop >= 0 ? stop : -shape[axis] - 1);  // -1 would mean the last element.
    strides.push_back(step);
  }
  call.Record("begin", begin);
  call.Record("end", end);
  call.Record("strides", strides);
  call.Record("axes", {});
  call.Record("slice_mode", {});
}

absl::StatusOr<Ints> ReadCuts(OpCall& call, int64_t size) {
  constexpr std::string_view kName = "indices_or_sections";
  HONE_ASSIGN_OR_RETURN(Ints cuts, call.IntList(kName));
  if (const auto* sections = call.Raw(kName).As<int64_t>()) {
    if (*sections < 1 || *sections > kMaxTupleSize || size % *sections != 0) {
      return InvalidError("cannot split ", size, " elements into ", *sections, " equal sections");
    }
    cuts.clear();
    for (int64_t k = 1; k < *sections; ++k) cuts.push_back(size / *sections * k);
    call.Record(kName, cuts);
  }
  if (std::ssize(cuts) >= kMaxTupleSize) return UnsupportedError("there are too many parts");
  if (!std::ranges::is_sorted(cuts) || (!cuts.empty() && (cuts[0] < 0 || cuts.back() > size))) {
    return InvalidError("the cuts must ascend from 0 to ", size, ", but are ", DescribeShape(cuts));
  }
  return cuts;
}

absl::StatusOr<std::vector<Ints>> ReadPadWidths(OpCall& call) {
  const auto is_width = [](const Attribute& item) {
    const auto* width = item.As<int64_t>();
    return width != nullptr && *width >= -kMaxElements && *width <= kMaxElements;
  };
  const auto is_pair = [&](const Attribute& item) {
    const auto* pair = item.As<Attribute::List>();
    return pair != nullptr && pair->size() == 2 && std::ranges::all_of(*pair, is_width);
  };
  const Attribute& given = call.Raw("pad_width");
  const auto* pairs = given.As<Attribute::List>();
  if (pairs == nullptr || std::ssize(*pairs) != call[0].rank() ||
      !std::ranges::all_of(*pairs, is_pair)) {
    return InvalidError("attribute pad_width must hold [before, after] for each of ",
                        call[0].rank(), " axes, not ", ToString(given));
  }
  call.Record("pad_width", given);
  std::vector<Ints> widths;
  for (const Attribute& pair : *pairs) widths.push_back(pair.AsInts());
  return widths;
}

// Brings an index from the border back among `size` elements.
Expr FoldInside(std::string_view mode, const Expr& index, int64_t size) {
  if (mode == "wrap") return FloorMod(index, size);
  if (mode == "edge" || size == 1) return Min(Max(index, 0), size - 1);
  const int64_t period = 2 * (size - 1);
  return Min(FloorMod(index, period), period - FloorMod(index, period));
}

absl::Status ReturnRepeatedBorder(OpCall& call, const TensorRef& data, std::string_view mode,
                                  const Ints& before, const Ints& after) {
  const Shape sizes = ToShape(data.shape);
  Shape shape = sizes;
  for (int axis = 0; axis < data.rank(); ++axis) shape[axis] += before[axis] + after[axis];
  HONE_RETURN_IF_ERROR(CheckShape(shape));
  if (ElementCount(sizes) == 0 && ElementCount(shape) > 0) {
    return InvalidError("an empty tensor has no elements to repeat in mode ", mode);
  }
  return call.Return(call.builder().Compute(ToExtents(shape), [&](Indices i) {
    for (int axis = 0; axis < data.rank(); ++axis) {
      if (shape[axis] == sizes[axis]) continue;
      i[axis] = FoldInside(mode, i[axis] - before[axis], sizes[axis]);
    }
    return data(i);
  }));
}

}  // namespace

absl::Status DefineStridedSlice(OpCall& call) {
  const Shape shape = call.shape(0);
  const int rank = call[0].rank();
  HONE_ASSIGN_OR_RETURN(const Ints axes, call.DistinctAxes("axes", rank, AllAxes(rank)));
  HONE_ASSIGN_OR_RETURN(const auto begin, ReadBounds(call, "begin", axes.size()));
  HONE_ASSIGN_OR_RETURN(const auto end, ReadBounds(call, "end", axes.size()));
  HONE_ASSIGN_OR_RETURN(const auto strides, ReadBounds(call, "strides", axes.size()));
  HONE_ASSIGN_OR_RETURN(const std::string mode, call.Choice("slice_mode", {"end", "size"}));
  std::vector<Range> ranges = WholeRanges(shape);
  for (size_t k = 0; k < axes.size(); ++k) {
    Range& range = ranges[axes[k]];
    if (mode == "size") {
      range = ResolveRange(range.count, begin[k], std::nullopt, 1);
      if (const int64_t size = end[k].value_or(-1); size >= 0) {
        range =
            ResolveRange(shape[axes[k]], range.first, range.first + std::min(range.count, size), 1);
      }
    } else {
      if (strides[k] == 0) return InvalidError("a stride must not be 0");
      range = ResolveRange(range.count, begin[k], end[k], strides[k].value_or(1));
    }
  }
  RecordRanges(call, ranges);
  return call.Return(Slice(call.builder(), call[0], ranges));
}

absl::Status DefineSplit(OpCall& call) {
  HONE_ASSIGN_OR_RETURN(const int axis, call.Axis("axis", call[0].rank(), 0));
  const Shape shape = call.shape(0);
  HONE_ASSIGN_OR_RETURN(Ints ends, ReadCuts(call, shape[axis]));
  ends.push_back(shape[axis]);
  std::vector<Range> ranges = WholeRanges(shape);
  std::vector<TensorRef> parts;
  int64_t first = 0;
  for (const int64_t end : ends) {
    ranges[axis] = {.first = first, .count = end - first};
    parts.push_back(Slice(call.builder(), call[0], ranges));
    first = end;
  }
  return call.ReturnTuple(std::move(parts));
}

absl::Status DefinePad(OpCall& call) {
  HONE_ASSIGN_OR_RETURN(const std::vector<Ints> widths, ReadPadWidths(call));
  HONE_ASSIGN_OR_RETURN(const std::string mode,
                        call.Choice("pad_mode", {"constant", "edge", "reflect", "wrap"}));
  Expr fill = Constant(call[0].type, 0);
  if (call.operands().size() == 2) {
    HONE_RETURN_IF_ERROR(call.ExpectRank(1, 0));
    fill = Cast(call[0].type, call[1]({}));
  }
  std::vector<Range> kept = WholeRanges(call.shape(0));
  Ints before;
  Ints after;
  bool crops = false;
  for (size_t axis = 0; axis < kept.size(); ++axis) {
    before.push_back(std::max<int64_t>(widths[axis][0], 0));
    after.push_back(std::max<int64_t>(widths[axis][1], 0));
    kept[axis].first = before[axis] - widths[axis][0];
    const int64_t cropped = kept[axis].first + after[axis] - widths[axis][1];
    kept[axis].count -= cropped;
    if (kept[axis].count < 0) return InvalidError("it crops more than axis ", axis, " holds");
    crops |= cropped > 0;
  }
  const TensorRef data = crops ? Slice(call.builder(), call[0], kept) : call[0];
  if (mode != "constant") return ReturnRepeatedBorder(call, data, mode, before, after);
  return call.Return(call.builder().Pad(data, ToExtents(before), ToExtents(after), fill));
}

}  // namespace hone
