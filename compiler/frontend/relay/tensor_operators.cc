// Relay's operators on plain tensors: formulas, shapes, and movement.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "compiler/frontend/formulas/formulas.h"
#include "compiler/frontend/formulas/layer_parts.h"
#include "compiler/frontend/relay/relay_call.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum Op;

ValueOr Identity(RelayCall& c) { return c.x(); }

template <Op kOp>
ValueOr Renamed(RelayCall& c) {
  return c.Call(kOp, {c.operands.begin(), c.operands.end()}, c.attributes);
}

// TVM's types allow integers here.
template <Op kOp>
ValueOr ThroughFloats(RelayCall& c) {
  return c.Cast(c.Call(kOp, {c.Cast(c.x(), DType::kFloat64)}), c.x().dtype());
}

ValueOr Truncate(RelayCall& c, const ValueOr& x) {
  return c.Call(kWhere, {c.Call(kLess, {x, 0.0}), c.Call(kCeil, {x}), c.Call(kFloor, {x})});
}

ValueOr Named(RelayCall& c) { return Transcendental(c.name, {c, c.x()}); }

ValueOr CollapseSum(RelayCall& c, const Sizes& shape) {
  // Broadcasting back checks the shape.
  HONE_RETURN_IF_ERROR(c.Call(kBroadcastTo,
                              {c.Call(kZeros, {}, {{"shape", shape}, {"dtype", c.x().dtype()}})},
                              {{"shape", c.x().sizes()}})
                           .status());
  return SumTo(c, c.x(), shape);
}

ValueOr ReshapeLike(RelayCall& c) {
  const auto part = [&](const Sizes& shape, std::string_view side, bool inside) {
    const auto place = [&](std::string_view end, int64_t fallback) {
      const int64_t index = c.Int(absl::StrCat(side, end), fallback);
      return shape.begin() + std::clamp<int64_t>(index < 0 ? index + std::ssize(shape) : index, 0,
                                                 std::ssize(shape));
    };
    const auto begin = place("_begin", 0);
    const auto end = std::max(begin, place("_end", std::ssize(shape)));
    return inside ? std::pair(Sizes(begin, end), Sizes())
                  : std::pair(Sizes(shape.begin(), begin), Sizes(end, shape.end()));
  };
  auto [shape, tail] = part(c.x().sizes(), "lhs", false);
  for (const Sizes& more : {part(c.operands[1].sizes(), "rhs", true).first, tail})
    shape.insert(shape.end(), more.begin(), more.end());
  return c.Reshape(c.x(), shape);
}

ValueOr SliceLike(RelayCall& c) {
  const TypedValue& like = c.operands[1];
  Ints axes = c.IntList("axes", Ints());
  if (axes.empty()) axes = FirstIntegers(std::min(c.x().rank(), like.rank()));
  ValueOr result = c.x();
  for (int64_t axis : axes) {
    if (axis < 0) axis += c.x().rank();
    if (axis < 0 || axis >= std::min(c.x().rank(), like.rank()) ||
        like.sizes()[axis].IsAtLeast(c.x().sizes()[axis] + 1)) {
      return InvalidError("cannot cut ", ToString(c.x().type), " to ", ToString(like.type),
                          " on axis ", axis);
    }
    result =
        c.Call(kStridedSlice, {result},
               {{"axes", Ints{axis}}, {"end", Sizes{like.sizes()[axis]}}, {"slice_mode", "exact"}});
  }
  return result;
}

ValueOr Range(RelayCall& c) {
  if (!std::ranges::all_of(c.values,
                           [](const auto& value) { return value && value->size() == 1; })) {
    return Arange(c, c.x(), c.operands[1], c.operands[2], c.ElementType("dtype", DType::kFloat32));
  }
  const double start = c.values[0]->GetFloat(0);
  const double step = c.values[2]->GetFloat(0);
  const double count = std::ceil((c.values[1]->GetFloat(0) - start) / step);
  if (!(count <= static_cast<double>(kMaxElements))) return InvalidError("it has no end");
  HONE_RETURN_IF_ERROR(CheckTableSize(static_cast<int64_t>(std::max(count, 0.0))));
  Array range(c.ElementType("dtype", DType::kFloat32),
              {static_cast<int64_t>(std::max(count, 0.0))});
  for (int64_t i = 0; i < range.size(); ++i)
    range.SetFloat(i, start + static_cast<double>(i) * step);
  return c.Constant(range);
}

ValueOr Repeat(RelayCall& c) {
  HONE_ASSIGN_OR_RETURN(const int64_t axis, c.Axis(c.x().rank()));
  Sizes shape = c.x().sizes();
  shape.insert(shape.begin() + axis + 1, c.Counts("repeats", 1, 1)[0]);
  HONE_ASSIGN_OR_RETURN(const TypedValue copies,
                        c.BroadcastTo(c.Call(kExpandDims, {c.x()}, {{"axis", axis + 1}}), shape));
  shape[axis] *= shape[axis + 1];
  shape.erase(shape.begin() + axis + 1);
  return c.Reshape(copies, shape);
}

ValueOr Reverse(RelayCall& c) {
  HONE_ASSIGN_OR_RETURN(const int64_t axis, c.Axis(c.x().rank()));
  return c.Slice(c.x(), axis, -1, -c.x().sizes()[axis] - 1, -1);
}

ValueOr Stack(RelayCall& c) {
  HONE_ASSIGN_OR_RETURN(const int64_t axis, c.Axis(c.x().rank() + 1, 0));
  std::vector<NetworkWriter::Operand> rows;
  for (const TypedValue& operand : c.operands)
    rows.emplace_back(c.Call(kExpandDims, {operand}, {{"axis", axis}}));
  return c.Call(kConcatenate, rows, {{"axis", axis}});
}

ValueOr TransformLayout(RelayCall& c) {
  const std::string from = c.String("src_layout", "");
  const std::string to = c.String("dst_layout", "");
  if (!std::ranges::is_permutation(from, to))
    return UnsupportedError("the layouts must be orders of the same letters");
  Ints axes;
  for (const char letter : to) axes.push_back(static_cast<int64_t>(from.find(letter)));
  return c.Call(kTranspose, {c.x()}, {{"axes", axes}});
}

ValueOr Logarithm(RelayCall& c) {
  return c.Call(kMultiply, {c.Call(kLog, {c.x()}),
                            c.name == "log2" ? std::numbers::log2e : std::numbers::log10e});
}

ValueOr ShapeOf(RelayCall& c) {
  const DType type = c.ElementType("dtype", DType::kInt32);
  if (c.name != "shape_of") return c.SizeScalar(type, c.x().sizes().Product());
  if (c.x().type.HasOpenSize()) return c.Cast(c.Call(kSizesOf, {c.x()}), type);
  return c.Constant(Array::FromInts(type, {c.x().rank()}, c.x().shape()));
}

}  // namespace

std::vector<RelayOperator> RelayTensorOperators() {
  return {
      {"annotation.compiler_begin", Identity, 1, "*"},
      {"annotation.compiler_end", Identity, 1, "*"},
      {"annotation.stop_fusion", Identity, 1, ""},
      {"annotation.checkpoint", Identity, 1, ""},
      {"annotation.cast_hint", Identity, 1, "*"},
      {"on_device", Identity, 1, "*"},
      {"device_copy", Identity, 1, "*"},
      {"fast_exp", Renamed<kExp>, 1, ""},
      {"fast_erf", Renamed<kErf>, 1, ""},
      {"fast_tanh", Renamed<kTanh>, 1, ""},
      {"nn.fast_softmax", Renamed<kSoftmax>, 1, "axis"},
      {"trunc_mod", Renamed<kMod>, 2, ""},
      {"log", ThroughFloats<kLog>, 1, ""},
      {"exp", ThroughFloats<kExp>, 1, ""},
      {"sqrt", ThroughFloats<kSqrt>, 1, ""},
      {"log2", Logarithm, 1, ""},
      {"log10", Logarithm, 1, ""},
      {"tan", Named, 1, ""},
      {"asin", Named, 1, ""},
      {"acos", Named, 1, ""},
      {"sinh", Named, 1, ""},
      {"cosh", Named, 1, ""},
      {"asinh", Named, 1, ""},
      {"acosh", Named, 1, ""},
      {"atanh", Named, 1, ""},
      {"trunc", [](RelayCall& c) { return Truncate(c, c.x()); }, 1, ""},
      {"trunc_divide", [](RelayCall& c) { return Truncate(c, Renamed<kDivide>(c)); }, 2, ""},
      {"isfinite", [](RelayCall& c) { return c.Call(kLess, {c.Call(kAbs, {c.x()}), HUGE_VAL}); }, 1,
       ""},
      {"cast_like", [](RelayCall& c) { return c.Cast(c.x(), c.operands[1].dtype()); }, 2, ""},
      {"zeros_like", [](RelayCall& c) { return Filled(c, c.x().type, 0); }, 1, ""},
      {"ones_like", [](RelayCall& c) { return Filled(c, c.x().type, 1); }, 1, ""},
      {"full_like",
       [](RelayCall& c) {
         return c.BroadcastTo(c.Cast(c.operands[1], c.x().dtype()), c.x().sizes());
       },
       2, ""},
      {"broadcast_to_like",
       [](RelayCall& c) { return c.BroadcastTo(c.x(), c.operands[1].sizes()); }, 2, ""},
      {"collapse_sum_like", [](RelayCall& c) { return CollapseSum(c, c.operands[1].sizes()); }, 2,
       ""},
      {"collapse_sum_to", [](RelayCall& c) { return CollapseSum(c, c.IntList("shape")); }, -1,
       "shape dtype"},
      {"reshape_like", ReshapeLike, 2, "lhs_begin lhs_end rhs_begin rhs_end"},
      {"slice_like", SliceLike, 2, "axes"},
      {"shape_of", ShapeOf, 1, "dtype"},
      {"ndarray_size", ShapeOf, 1, "dtype"},
      {"arange", Range, 3, "start stop step dtype", /*needs_values=*/true},
      {"repeat", Repeat, 1, "repeats axis"},
      {"reverse", Reverse, 1, "axis"},
      {"stack", Stack, -1, "axis"},
      {"layout_transform", TransformLayout, 1, "src_layout dst_layout"},
  };
}

}  // namespace hone::frontend
