// The operators that cut, join, repeat, pad or mask tensors.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <vector>

#include "compiler/frontend/network_writer.h"
#include "compiler/frontend/onnx/node_writer.h"
#include "compiler/frontend/onnx/operators.h"
#include "compiler/graph/attributes.h"
#include "compiler/graph/op.h"
#include "compiler/tensor/array.h"
#include "compiler/tensor/dtype.h"
#include "support/status.h"

namespace hone {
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
Ints EvenSizes(int64_t extent, int64_t count) {
  Ints sizes(count, (extent + count - 1) / count);
  sizes.back() = extent - (count - 1) * sizes.front();
  return sizes;
}

ValueOr Split(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  HONE_ASSIGN_OR_RETURN(const int64_t axis, node.Axis(0));
  const int64_t extent = x.shape()[axis];
  const int64_t count = node.output_count();
  HONE_ASSIGN_OR_RETURN(const Ints sizes, node.KnownInts(1, "split", EvenSizes(extent, count)));
  const auto misfit = [&] {
    return InvalidError("cannot split ", extent, " as ", ListText(sizes), " for ", count,
                        " outputs");
  };
  if (std::ssize(sizes) != count || node.Int("num_outputs", count) != count) return misfit();
  std::vector<ValueOr> parts;
  int64_t begin = 0;
  for (const int64_t size : sizes) {
    if (size < 0 || size > extent - begin) return misfit();
    parts.push_back(node.Slice(x, axis, begin, begin + size));
    begin += size;
  }
  if (begin != extent) return misfit();
  return node.Tuple(parts);
}

ValueOr Slice(NodeWriter& node) {
  TypedValue x = node.input(0);
  HONE_ASSIGN_OR_RETURN(const Ints starts, node.KnownInts(1, "starts"));
  HONE_ASSIGN_OR_RETURN(const Ints ends, node.KnownInts(2, "ends"));
  HONE_ASSIGN_OR_RETURN(Ints axes, node.KnownInts(3, "axes", FirstIntegers(std::ssize(starts))));
  HONE_ASSIGN_OR_RETURN(const Ints steps, node.KnownInts(4, "steps", Ints(starts.size(), 1)));
  HONE_ASSIGN_OR_RETURN(axes, ResolveOnnxAxes(axes, x.rank()));
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size()) {
    return InvalidError("its starts, ends, axes and steps differ in length");
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    // Unlike Python, ONNX moves a start before the first element onto it even when going backwards.
    const int64_t start = std::max(starts[i], -x.shape()[axes[i]]);
    HONE_ASSIGN_OR_RETURN(x, node.Slice(x, axes[i], start, ends[i], steps[i]));
  }
  return x;
}

// The input and the given shape broadcast against each other.
ValueOr Expand(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  HONE_ASSIGN_OR_RETURN(Shape shape, node.KnownInts(1, "shape"));
  if (std::ssize(shape) < x.rank()) shape.insert(shape.begin(), x.rank() - shape.size(), 1);
  for (int64_t back = 1; back <= x.rank(); ++back) {
    if (shape.end()[-back] == 1) shape.end()[-back] = x.shape().end()[-back];
  }
  return node.BroadcastTo(x, shape);
}

ValueOr Tile(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  HONE_ASSIGN_OR_RETURN(const Ints repeats, node.KnownInts(1, "repeats"));
  if (std::ssize(repeats) != x.rank()) return InvalidError("it needs one repeat for each axis");
  if (repeats == Ints(x.rank(), 1)) return x;
  return node.Call(Op::kTile, {x}, {{"reps", repeats}});
}

ValueOr Pad(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  HONE_ASSIGN_OR_RETURN(const Ints pads, node.KnownInts(1, "pads"));
  HONE_ASSIGN_OR_RETURN(Ints axes, node.KnownInts(3, "axes", FirstIntegers(x.rank())));
  HONE_ASSIGN_OR_RETURN(axes, ResolveOnnxAxes(axes, x.rank()));
  if (pads.size() != 2 * axes.size()) return InvalidError("it needs two pads for each axis");
  const std::vector<Ints> none(x.rank(), Ints{0, 0});
  std::vector<Ints> widths = none;
  for (size_t i = 0; i < axes.size(); ++i) widths[axes[i]] = {pads[i], pads[axes.size() + i]};
  if (widths == none) return x;
  const bool has_value = node.HasInput(2) && ElementCount(node.input(2).shape()) > 0;
  const ValueOr value =
      has_value ? node.Reshape(node.input(2), {}) : node.Scalar(x.dtype(), node.Float("value", 0));
  return node.Call(Op::kPad, {x, value},
                   {{"pad_width", widths}, {"pad_mode", node.String("mode", "constant")}});
}

ValueOr Trilu(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  if (x.rank() < 2) return InvalidError("its input must have rank 2 or more");
  const ValueOr rows = node.AlongAxis(node.Iota(x.shape().end()[-2]), 0, 2);
  const ValueOr diagonals = node.Call(Op::kSubtract, {node.Iota(x.shape().back()), rows});
  const ValueOr k =
      node.HasInput(1) ? node.Reshape(node.input(1), {}) : node.Scalar(DType::kInt64, 0);
  const ValueOr kept =
      node.Call(node.Flag("upper", true) ? Op::kGreaterEqual : Op::kLessEqual, {diagonals, k});
  return node.Call(Op::kWhere, {kept, x, 0.0});
}

}  // namespace

std::vector<OnnxOperator> OnnxMovement() {
  constexpr int kAny = OnnxOperator::kAnyNumber;
  return {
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

}  // namespace hone
