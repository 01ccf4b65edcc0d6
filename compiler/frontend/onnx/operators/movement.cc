// The operators that cut, join, repeat, pad or mask tensors.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <vector>

#include "compiler/frontend/formulas/formulas.h"
#include "compiler/frontend/formulas/network_writer.h"
#include "compiler/frontend/onnx/node_writer.h"
#include "compiler/frontend/onnx/operators.h"
#include "compiler/graph/attributes.h"
#include "compiler/graph/op.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/dtype.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;

ValueOr Concat(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const int64_t axis, node.Axis(1));
  if (node.input_count() == 1) return node.input(0);
  std::vector<NetworkWriter::Operand> parts;
  parts.reserve(node.input_count());
  for (int i = 0; i < node.input_count(); ++i) parts.emplace_back(node.input(i));
  return node.Call(Op::kConcatenate, parts, {{"axis", axis}});
}

// Where the parts cannot be equal, the last is smaller.
Sizes EvenSizes(const Size& extent, int64_t count) {
  Sizes sizes(count, CeilDiv(extent, count));
  sizes.back() = extent - (count - 1) * sizes.front();
  return sizes;
}

ValueOr Split(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const int64_t axis, node.Axis(0));
  const Size extent = node.input(0).sizes()[axis];
  const int64_t count = node.output_count();
  HONE_ASSIGN_OR_RETURN(const Sizes sizes, node.SizeList(1, "split", EvenSizes(extent, count)));
  const auto misfit = [&] {
    return InvalidError("cannot split ", extent, " as ", ListText(sizes), " for ", count,
                        " outputs");
  };
  if (std::ssize(sizes) != count || node.Int("num_outputs", count) != count) return misfit();
  std::vector<ValueOr> parts;
  Size begin = 0;
  for (const Size& size : sizes) {
    if (size.IsAtMost(-1)) return misfit();
    parts.push_back(node.In(0).Part(axis, begin, size));
    begin += size;
  }
  if (Differ(begin, extent)) return misfit();
  return node.Tuple(parts);
}

ValueOr Slice(NodeWriter& node) {
  TypedValue x = node.input(0);
  HONE_ASSIGN_OR_RETURN(const Sizes starts, node.SizeList(1, "starts"));
  HONE_ASSIGN_OR_RETURN(const Sizes ends, node.SizeList(2, "ends"));
  HONE_ASSIGN_OR_RETURN(Ints axes, node.KnownInts(3, "axes", FirstIntegers(std::ssize(starts))));
  HONE_ASSIGN_OR_RETURN(const Sizes steps, node.SizeList(4, "steps", Sizes(starts.size(), 1)));
  HONE_ASSIGN_OR_RETURN(axes, ResolveAxes(axes, x.rank()));
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size()) {
    return InvalidError("its starts, ends, axes and steps differ in length");
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    // Unlike Python, ONNX moves a start before the first element onto it even when going backwards.
    const Size start = steps[i].IfPositive(starts[i], Max(starts[i], -x.sizes()[axes[i]]));
    HONE_ASSIGN_OR_RETURN(x, node.Slice(x, axes[i], start, ends[i], steps[i]));
  }
  return x;
}

// The input and the given shape broadcast against each other.
ValueOr Expand(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  HONE_ASSIGN_OR_RETURN(Sizes shape, node.SizeList(1, "shape"));
  if (std::ssize(shape) < x.rank()) shape.insert(shape.begin(), x.rank() - shape.size(), 1);
  for (int64_t back = 1; back <= x.rank(); ++back) {
    Size& size = shape.end()[-back];
    if (size == 1 || !size.IsFixed()) size = Size::Broadcast(x.sizes().end()[-back], size);
  }
  return node.BroadcastTo(x, shape);
}

ValueOr Tile(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  HONE_ASSIGN_OR_RETURN(const Sizes repeats, node.SizeList(1, "repeats"));
  if (std::ssize(repeats) != x.rank()) return InvalidError("it needs one repeat for each axis");
  if (repeats == Sizes(x.rank(), 1)) return x;
  return node.Call(Op::kTile, {x}, {{"reps", repeats}});
}

ValueOr Pad(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  HONE_ASSIGN_OR_RETURN(const Sizes pads, node.SizeList(1, "pads"));
  HONE_ASSIGN_OR_RETURN(Ints axes, node.KnownInts(3, "axes", FirstIntegers(x.rank())));
  HONE_ASSIGN_OR_RETURN(axes, ResolveAxes(axes, x.rank()));
  if (pads.size() != 2 * axes.size()) return InvalidError("it needs two pads for each axis");
  const std::vector<Sizes> none(x.rank(), Sizes{0, 0});
  std::vector<Sizes> widths = none;
  for (size_t i = 0; i < axes.size(); ++i) widths[axes[i]] = {pads[i], pads[axes.size() + i]};
  if (widths == none) return x;
  const bool has_value = node.HasInput(2) && node.input(2).sizes().Product() != 0;
  const ValueOr value =
      has_value ? node.Reshape(node.input(2), {}) : node.Scalar(x.dtype(), node.Float("value", 0));
  return node.Call(Op::kPad, {x, value},
                   {{"pad_width", widths}, {"pad_mode", node.String("mode", "constant")}});
}

// Whether it crops or pads, the odd element is at the end.
ValueOr CenterCropPad(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  HONE_ASSIGN_OR_RETURN(const Sizes shape, node.SizeList(1, "shape"));
  HONE_ASSIGN_OR_RETURN(const Ints axes,
                        ResolveAxes(node.IntList("axes", FirstIntegers(x.rank())), x.rank()));
  if (shape.size() != axes.size()) return InvalidError("it needs one size for each axis");
  Term result = node.In(0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Size growth = shape[i] - x.sizes()[axes[i]];
    const Size before = growth.IfPositive(FloorDiv(growth, 2), -FloorDiv(-growth, 2));
    result = result.Pad(axes[i], before, growth - before);
  }
  return result;
}

ValueOr Trilu(NodeWriter& node) {
  return Triangle(node.In(0), node.InOr(1, node.Scalar(DType::kInt64, 0)),
                  node.Flag("upper", true));
}

}  // namespace

std::vector<OnnxOperator> OnnxMovement() {
  constexpr int kAny = OnnxOperator::kAnyNumber;
  return {
      {"CenterCropPad", CenterCropPad, 2, 2, {{"axes", kInts}}},
      {"Concat", Concat, 1, kAny, {{"axis", kInt}}},
      {"Expand", Expand, 2},
      {"Pad",
       Pad,
       1,
       4,
       {{"mode", kString, "constant edge reflect wrap"}, {"pads", kInts}, {"value", kFloat}}},
      {"Slice", Slice, 1, 5, {{"starts", kInts}, {"ends", kInts}, {"axes", kInts}}},
      {"Split", Split, 1, 2, {{"axis", kInt}, {"split", kInts}, {"num_outputs", kInt}}, kAny},
      {"Tile", Tile, 2},
      {"Trilu", Trilu, 1, 2, {{"upper", kInt}}},
  };
}

}  // namespace hone::frontend
