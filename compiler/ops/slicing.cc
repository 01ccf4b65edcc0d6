#include "compiler/ops/slicing.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "compiler/ops/indexing.h"
#include "support/status.h"

namespace hone::ops {
namespace {

// The elements that a slice takes from one axis.
struct Range {
  Size first = 0;
  Size count = 0;
  Size step = 1;

  friend bool operator==(const Range&, const Range&) = default;
};

std::vector<Range> WholeRanges(const Sizes& shape) {
  std::vector<Range> ranges;
  for (const Size& size : shape) ranges.push_back({.count = size});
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

using Bound = std::optional<Size>;

// Python's begin:end:step.
Range ResolveRange(const Size& size, const Bound& begin, const Bound& end, const Size& step) {
  // Exporters write "to the end" as the largest int32 or int64.
  constexpr int64_t kEndless = std::numeric_limits<int32_t>::max();
  Size low = step.IfPositive(0, -1);
  Size high = low + size;
  const auto resolve = [&](const Bound& bound, const Size& forward, const Size& backward) {
    if (!bound) return step.IfPositive(forward, backward);
    if (*bound == size || (!size.IsFixed() && bound->IsAtLeast(kEndless))) return high;
    if ((*bound == 0 && low == 0) || (!size.IsFixed() && bound->IsAtMost(-kEndless))) return low;
    return Min(Max((-*bound).IfPositive(*bound + size, *bound), low), high);
  };
  const Size first = resolve(begin, low, high);
  const Size distance = resolve(end, high, low) - first;
  if (step == 1 && distance == size) return {.count = size};
  return {first, Max(FloorDiv(distance - step.IfPositive(1, -1), step) + 1, 0), step};
}

bool LiesWithin(const Range& range, const Size& size, SizeChecks& checks) {
  if (range == Range{.count = size}) return true;
  const Size last = range.first + (range.count - 1) * range.step;
  const Size lowest = range.step.IfPositive(range.first, last);
  const Size highest = range.step.IfPositive(last, range.first);
  return checks.AtMost(0, range.count.IfPositive(lowest, 0)) &&
         checks.AtMost(range.count.IfPositive(highest + 1, 0), size);
}

// One for each of `count` axes. The list may be short, and may hold None.
absl::StatusOr<std::vector<Bound>> ReadBounds(OpCall& call, std::string_view name, size_t count) {
  std::vector<Bound> bounds(count);
  const Attribute& given = call.Raw(name);
  if (given.IsNone()) return bounds;
  const auto* list = given.As<Attribute::List>();
  if (list == nullptr || list->size() > count ||
      !std::ranges::all_of(*list,
                           [](const Attribute& item) { return item.IsNone() || item.IsSize(); })) {
    return InvalidError("attribute ", name, " must be a list of at most ", count, " integers, not ",
                        ToString(given));
  }
  for (size_t k = 0; k < list->size(); ++k) {
    if (!(*list)[k].IsNone()) bounds[k] = (*list)[k].AsSize();
  }
  return bounds;
}

// Where sizes are not fixed, bounds would be clamped anew in each check, so it records the counts.
void RecordRanges(OpCall& call, std::span<const Range> ranges) {
  const Sizes shape = call.shape(0);
  const bool is_fixed = shape.IsFixed() && std::ranges::all_of(ranges, [](const Range& range) {
                          return Sizes{range.first, range.count, range.step}.IsFixed();
                        });
  Sizes begin;
  Sizes end;
  Sizes strides;
  for (size_t axis = 0; axis < ranges.size(); ++axis) {
    const auto& [first, count, step] = ranges[axis];
    begin.push_back(first);
    end.push_back(count);
    strides.push_back(step);
    if (!is_fixed) continue;
    const Size stop = first + (count - 1) * step + step.IfPositive(1, -1);
    end.back() = stop.IsAtLeast(0) ? stop : -shape[axis] - 1;  // -1 would mean the last element.
  }
  call.Record("begin", begin);
  call.Record("end", end);
  call.Record("strides", strides);
  call.Record("axes", {});
  call.Record("slice_mode", is_fixed ? Attribute() : "exact");
}

absl::StatusOr<Sizes> ReadCuts(OpCall& call, const Size& size) {
  constexpr std::string_view kName = "indices_or_sections";
  HONE_ASSIGN_OR_RETURN(Sizes cuts, call.SizeList(kName));
  if (const auto* sections = call.Raw(kName).As<int64_t>()) {
    const Size each = FloorDiv(size, *sections);
    if (*sections < 1 || *sections > kMaxTupleSize ||
        !call.checks().Equal(each * *sections, size)) {
      return InvalidError("cannot split ", size, " elements into ", *sections, " equal sections");
    }
    cuts.clear();
    for (int64_t k = 1; k < *sections; ++k) cuts.push_back(each * k);
    call.Record(kName, cuts);
  }
  if (std::ssize(cuts) >= kMaxTupleSize) return UnsupportedError("there are too many parts");
  for (size_t k = 0; k <= cuts.size(); ++k) {
    if (call.checks().AtMost(k == 0 ? 0 : cuts[k - 1], k == cuts.size() ? size : cuts[k])) continue;
    return InvalidError("the cuts must ascend from 0 to ", size, ", but are ", DescribeShape(cuts));
  }
  return cuts;
}

absl::StatusOr<std::vector<Sizes>> ReadPadWidths(OpCall& call) {
  const auto is_width = [](const Attribute& item) {
    const int64_t width = item.IsSize() ? item.AsSize().AsInt().value_or(0) : kMaxElements + 1;
    return width >= -kMaxElements && width <= kMaxElements;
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
  std::vector<Sizes> widths;
  for (const Attribute& pair : *pairs) widths.push_back(pair.AsSizes());
  return widths;
}

// Brings an index from the border back among `size` elements.
Expr FoldInside(std::string_view mode, const Expr& index, const Size& size) {
  if (mode == "wrap") return FloorMod(index, size);
  if (mode == "edge" || size == 1) return Min(Max(index, 0), size - 1);
  const Size period = 2 * (size - 1);
  return Min(FloorMod(index, period), period - FloorMod(index, period));
}

absl::Status ReturnRepeatedBorder(OpCall& call, const TensorRef& data, std::string_view mode,
                                  const Sizes& before, const Sizes& after) {
  const Sizes sizes = ToSizes(data.shape);
  Sizes shape = sizes;
  for (int axis = 0; axis < data.rank(); ++axis) shape[axis] += before[axis] + after[axis];
  HONE_RETURN_IF_ERROR(CheckShape(shape, call.checks()));
  if (!call.checks().AtMost(Min(shape.Product(), 1), sizes.Product())) {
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
  const Sizes shape = call.shape(0);
  const int rank = call[0].rank();
  HONE_ASSIGN_OR_RETURN(const Ints axes, call.DistinctAxes("axes", rank, AllAxes(rank)));
  HONE_ASSIGN_OR_RETURN(const auto begin, ReadBounds(call, "begin", axes.size()));
  HONE_ASSIGN_OR_RETURN(const auto end, ReadBounds(call, "end", axes.size()));
  HONE_ASSIGN_OR_RETURN(const auto strides, ReadBounds(call, "strides", axes.size()));
  HONE_ASSIGN_OR_RETURN(const std::string mode,
                        call.Choice("slice_mode", {"end", "size", "exact"}));
  std::vector<Range> ranges = WholeRanges(shape);
  for (size_t k = 0; k < axes.size(); ++k) {
    Range& range = ranges[axes[k]];
    const Size& size = shape[axes[k]];
    const Size step = mode == "size" ? 1 : strides[k].value_or(1);
    if (!call.checks().AtMost(1, Max(step, -step))) return InvalidError("a stride must not be 0");
    if (mode == "exact") {
      range = {begin[k].value_or(0), end[k].value_or(size), step};
      if (!LiesWithin(range, size, call.checks()))
        return InvalidError("it reads outside axis ", axes[k]);
    } else {
      range = ResolveRange(size, begin[k], mode == "size" ? Bound() : end[k], step);
    }
    if (const Size most = end[k].value_or(-1); mode == "size")
      range.count = (-most).IfPositive(range.count, Min(range.count, most));
    if (range.count == 0) range = {};
    if (range.count == 1) range.step = 1;
  }
  RecordRanges(call, ranges);
  return call.Return(Slice(call.builder(), call[0], ranges));
}

absl::Status DefineSplit(OpCall& call) {
  HONE_ASSIGN_OR_RETURN(const int axis, call.Axis("axis", call[0].rank(), 0));
  const Sizes shape = call.shape(0);
  HONE_ASSIGN_OR_RETURN(Sizes ends, ReadCuts(call, shape[axis]));
  ends.push_back(shape[axis]);
  std::vector<Range> ranges = WholeRanges(shape);
  std::vector<TensorRef> parts;
  Size first = 0;
  for (const Size& end : ends) {
    ranges[axis] = {.first = first, .count = end - first};
    parts.push_back(Slice(call.builder(), call[0], ranges));
    first = end;
  }
  return call.ReturnTuple(std::move(parts));
}

absl::Status DefinePad(OpCall& call) {
  HONE_ASSIGN_OR_RETURN(const std::vector<Sizes> widths, ReadPadWidths(call));
  HONE_ASSIGN_OR_RETURN(const std::string mode,
                        call.Choice("pad_mode", {"constant", "edge", "reflect", "wrap"}));
  Expr fill = Constant(call[0].type, 0);
  if (call.operands().size() == 2) {
    HONE_RETURN_IF_ERROR(call.ExpectRank(1, 0));
    fill = Cast(call[0].type, call[1]({}));
  }
  std::vector<Range> kept = WholeRanges(call.shape(0));
  Sizes before;
  Sizes after;
  bool crops = false;
  for (size_t axis = 0; axis < kept.size(); ++axis) {
    before.push_back(Max(widths[axis][0], 0));
    after.push_back(Max(widths[axis][1], 0));
    kept[axis].first = before[axis] - widths[axis][0];
    const Size cropped = kept[axis].first + after[axis] - widths[axis][1];
    kept[axis].count -= cropped;
    Size left = kept[axis].count;
    // A crop may go on into the other side's border.
    if (mode == "constant" && cropped != 0 && before[axis] + after[axis] != 0) {
      left += before[axis] + after[axis];
      kept[axis].first = Min(kept[axis].first, call.shape(0)[axis]);
      kept[axis].count = Max(kept[axis].count, 0);
      before[axis] = Min(before[axis], left);
      after[axis] = left - before[axis] - kept[axis].count;
    }
    if (cropped != 0 && !call.checks().AtMost(0, left))
      return InvalidError("it crops more than axis ", axis, " holds");
    crops |= cropped != 0;
  }
  const TensorRef data = crops ? Slice(call.builder(), call[0], kept) : call[0];
  if (mode != "constant") return ReturnRepeatedBorder(call, data, mode, before, after);
  return call.Return(call.builder().Pad(data, ToExtents(before), ToExtents(after), fill));
}

}  // namespace hone::ops
