#include "compiler/language/adjoints.h"

#include <cmath>
#include <numbers>
#include <vector>

#include "compiler/frontend/formulas/layer_parts.h"
#include "compiler/ops/ops.h"
#include "support/status.h"

namespace hone::language {
namespace {

using enum Op;

absl::Status NoGradient(Op op) {
  return UnsupportedError(OpName(op), " has no gradient in this form");
}

// In the result's shape.
frontend::ValueOr ElementwiseAdjoint(const AdjointCall& c, size_t operand) {
  frontend::NetworkWriter& w = c.writer;
  const frontend::TypedValue& x = c.operands[0];
  const frontend::TypedValue& other = c.operands.back();
  const frontend::TypedValue& y = c.results[0];
  const frontend::TypedValue& g = c.gradients[0];
  const auto times = [&](const frontend::NetworkWriter::Operand& factor) {
    return w.Call(kMultiply, {g, factor});
  };
  const auto only_if = [&](const frontend::ValueOr& condition, bool holds = true) {
    const frontend::TypedValue zero = w.Scalar(g.dtype(), 0);
    return w.Call(kWhere, {condition, holds ? g : zero, holds ? zero : g});
  };
  const auto square = [&](const frontend::ValueOr& value) {
    return w.Call(kMultiply, {value, value});
  };
  switch (c.call.op) {
    case kAdd:
    case kCopy:
      return g;
    case kCast:
      return w.Cast(g, x.dtype());
    case kSubtract:
      return operand == 0 ? g : w.Call(kNegative, {g});
    case kNegative:
      return w.Call(kNegative, {g});
    case kMultiply:
      return times(c.operands[1 - operand]);
    case kDivide:
      return w.Call(kDivide, {operand == 0 ? g : w.Call(kNegative, {times(y)}), other});
    case kMod:
    case kFloorMod:
      return operand == 0 ? g : times(w.Call(kDivide, {w.Call(kSubtract, {y, x}), other}));
    case kPower:
      return times(
          operand == 0
              ? w.Call(kMultiply, {other, w.Call(kPower, {x, w.Call(kSubtract, {other, 1.0})})})
              : w.Call(kMultiply, {y, w.Call(kLog, {x})}));
    case kMaximum:
    case kMinimum:
      return only_if(w.Call(kEqual, {x, y}), operand == 0);
    case kWhere:
      return operand == 0 ? Filled(w, y.type, 0) : only_if(x, operand == 1);
    case kClip:
      return only_if(w.Call(kEqual, {x, y}));
    case kRelu:
      return only_if(w.Call(kGreater, {x, 0.0}));
    case kLeakyRelu:
      return w.Call(kWhere,
                    {w.Call(kLess, {x, 0.0}), times(c.call.attributes["alpha"].AsFloat()), g});
    case kAbs:
      return times(w.Call(kSign, {x}));
    case kSqrt:
      return w.Call(kDivide, {times(0.5), y});
    case kRsqrt:
      return w.Call(kDivide, {times(w.Call(kMultiply, {y, -0.5})), x});
    case kSin:
      return times(w.Call(kCos, {x}));
    case kCos:
      return times(w.Call(kNegative, {w.Call(kSin, {x})}));
    case kAtan:
      return w.Call(kDivide, {g, w.Call(kAdd, {square(x), 1.0})});
    case kExp:
      return times(y);
    case kLog:
      return w.Call(kDivide, {g, x});
    case kErf:
      return times(w.Call(kMultiply, {w.Call(kExp, {w.Call(kNegative, {square(x)})}),
                                      2 * std::numbers::inv_sqrtpi}));
    case kTanh:
      return times(w.Call(kSubtract, {1.0, square(y)}));
    case kSigmoid:
      return times(w.Call(kSubtract, {y, square(y)}));
    case kFloor:
    case kCeil:
    case kRound:
    case kRoundEven:
    case kFloorDivide:
    case kSign:
      return Filled(w, y.type, 0);
    default:
      return NoGradient(c.call.op);
  }
}

frontend::ValueOr AlongAxisAdjoint(const AdjointCall& c, size_t operand) {
  frontend::NetworkWriter& w = c.writer;
  const frontend::TypedValue& x = c.operands[0];
  const frontend::TypedValue& g = c.gradients[0];
  if (c.call.op == kDropout) return g;
  HONE_ASSIGN_OR_RETURN(const frontend::TypedValue vector,
                        w.AlongAxis(c.operands[1], c.call.attributes["axis"].AsInt(), x.rank()));
  if (operand == 1) {
    const frontend::ValueOr terms =
        c.call.op == kBiasAdd ? g : w.Call(kMultiply, {g, w.Call(kMinimum, {x, 0.0})});
    return w.Reshape(frontend::SumTo(w, terms, vector.shape()), c.operands[1].shape());
  }
  return c.call.op == kBiasAdd
             ? g
             : w.Call(kWhere, {w.Call(kLess, {x, 0.0}), w.Call(kMultiply, {g, vector}), g});
}

// Adds each slice of `g` along `axis` to the place that `indices` names, among `size`.
frontend::ValueOr AddAtIndices(frontend::NetworkWriter& w, const frontend::TypedValue& g,
                               int64_t axis, const frontend::ValueOr& indices, int64_t size) {
  const frontend::ValueOr hits = w.Call(
      kEqual, {w.Call(kExpandDims, {indices}, {{"axis", 0}}), w.AlongAxis(w.Iota(size), 0, 2)});
  const int64_t outer = ElementCount(std::span(g.shape()).first(axis));
  const int64_t inner = ElementCount(std::span(g.shape()).subspan(axis + 1));
  Shape shape = g.shape();
  shape[axis] = size;
  return w.Reshape(
      w.Call(kMatmul, {w.Cast(hits, g.dtype()), w.Reshape(g, {outer, g.shape()[axis], inner})}),
      shape);
}

frontend::ValueOr PadAdjoint(const AdjointCall& c, size_t operand) {
  frontend::NetworkWriter& w = c.writer;
  const Attribute& mode = c.call.attributes["pad_mode"];
  const Attribute::List& widths = c.call.attributes["pad_width"].AsList();
  frontend::TypedValue g = c.gradients[0];
  if (mode != "constant") {
    if (operand == 1) return Filled(w, c.operands[1].type, 0);
    for (int64_t axis = 0; axis < g.rank(); ++axis) {
      if (widths[axis] == Ints{0, 0}) continue;
      const int64_t size = c.operands[0].shape()[axis];
      const frontend::ValueOr sources = w.Call(
          kPad, {w.Iota(size)}, {{"pad_width", Attribute::List{widths[axis]}}, {"pad_mode", mode}});
      HONE_ASSIGN_OR_RETURN(g, AddAtIndices(w, g, axis, sources, size));
    }
    return g;
  }
  std::vector<Ints> crops;
  for (const Attribute& pair : widths) crops.push_back({-pair.AsInts()[0], -pair.AsInts()[1]});
  const frontend::ValueOr inside = w.Call(kPad, {g}, {{"pad_width", crops}});
  return operand == 0 ? inside
                      : w.Cast(w.Call(kSubtract,
                                      {frontend::SumTo(w, g, {}), frontend::SumTo(w, inside, {})}),
                               c.operands[1].dtype());
}

frontend::ValueOr MovementAdjoint(const AdjointCall& c, size_t operand) {
  frontend::NetworkWriter& w = c.writer;
  const Attributes& attributes = c.call.attributes;
  const Shape& shape = c.operands[operand].shape();
  frontend::TypedValue g = c.gradients[0];
  switch (c.call.op) {
    case kTranspose:
      return w.Transpose(g, frontend::InversePermutation(attributes["axes"].AsInts()));
    case kStridedSlice:
      for (int64_t axis = 0; axis < g.rank(); ++axis) {
        HONE_ASSIGN_OR_RETURN(g,
                              frontend::Unslice(w, g, axis, attributes["begin"].AsInts()[axis],
                                                attributes["strides"].AsInts()[axis], shape[axis]));
      }
      return g;
    case kSplit:
      return w.Call(kConcatenate, {c.gradients.begin(), c.gradients.end()},
                    {{"axis", attributes["axis"]}});
    case kConcatenate: {
      const int64_t axis = attributes["axis"].AsInt();
      int64_t start = 0;
      for (const frontend::TypedValue& earlier : c.operands.first(operand))
        start += earlier.shape()[axis];
      return w.Slice(g, axis, start, start + shape[axis]);
    }
    case kTile: {
      const Ints repeats = attributes["reps"].AsInts();
      Shape copies;
      Shape one;
      for (int64_t axis = 0; axis < g.rank(); ++axis) {
        const int64_t size = g.shape()[axis] / std::max<int64_t>(repeats[axis], 1);
        copies.insert(copies.end(), {repeats[axis], size});
        one.insert(one.end(), {1, size});
      }
      return w.Reshape(frontend::SumTo(w, w.Reshape(g, copies), one), shape);
    }
    case kPad:
      return PadAdjoint(c, operand);
    default:
      return w.Cast(frontend::SumTo(w, g, shape), c.operands[0].dtype());
  }
}

// Applied to the places themselves, the operator says where each result came from.
frontend::ValueOr GatherAdjoint(const AdjointCall& c) {
  frontend::NetworkWriter& w = c.writer;
  const frontend::TypedValue& x = c.operands[0];
  const Attributes& attributes = c.call.attributes;
  if (c.call.op == kGather || attributes["axis"].IsNone() || attributes["batch_dims"] != 0) {
    const int64_t size = ElementCount(x.shape());
    const Shape flat = {ElementCount(c.results[0].shape())};
    const frontend::ValueOr places =
        w.Call(c.call.op, {w.Reshape(w.Iota(size), x.shape()), c.operands[1]}, attributes);
    HONE_ASSIGN_OR_RETURN(const frontend::TypedValue g, w.Reshape(c.gradients[0], flat));
    return w.Reshape(AddAtIndices(w, g, 0, w.Reshape(places, flat), size), x.shape());
  }
  const int64_t axis = attributes["axis"].AsInt();
  Shape rows = x.shape();
  rows[axis] = ElementCount(c.operands[1].shape());
  const frontend::ValueOr places =
      w.Call(kTake, {w.Iota(x.shape()[axis]), c.operands[1]}, {{"mode", attributes["mode"]}});
  HONE_ASSIGN_OR_RETURN(const frontend::TypedValue g, w.Reshape(c.gradients[0], rows));
  return AddAtIndices(w, g, axis, w.Reshape(places, {rows[axis]}), x.shape()[axis]);
}

frontend::ValueOr ReductionAdjoint(const AdjointCall& c, size_t operand) {
  frontend::NetworkWriter& w = c.writer;
  const frontend::TypedValue& x = c.operands[0];
  Shape kept = x.shape();
  double count = 1;
  for (const int64_t axis : c.call.attributes["axis"].AsInts())
    count *= static_cast<double>(std::exchange(kept[axis], 1));
  const frontend::ValueOr g = w.Reshape(c.gradients[0], kept);
  const frontend::ValueOr y = w.Reshape(c.results[0], kept);
  switch (c.call.op) {
    case kSum:
      return w.BroadcastTo(g, x.shape());
    case kMean:
      return w.BroadcastTo(w.Call(kDivide, {g, count}), x.shape());
    case kMax:
    case kMin: {  // Ties share it.
      const frontend::ValueOr wins = w.Cast(w.Call(kEqual, {x, y}), x.dtype());
      return w.Call(kMultiply, {wins, w.Call(kDivide, {g, frontend::SumTo(w, wins, kept)})});
    }
    case kProd: {  // The product of the others, with no division by zero.
      const frontend::ValueOr is_zero = w.Cast(w.Call(kEqual, {x, 0.0}), x.dtype());
      const frontend::ValueOr safe = w.Call(kAdd, {x, is_zero});
      const frontend::ValueOr all =
          w.Call(kProd, {safe}, {{"axis", c.call.attributes["axis"]}, {"keepdims", true}});
      return w.Call(kWhere, {w.Call(kEqual, {frontend::SumTo(w, is_zero, kept), is_zero}),
                             w.Call(kDivide, {w.Call(kMultiply, {g, all}), safe}), 0.0});
    }
    case kVariance: {
      const double scale =
          (operand == 0 ? 2 : -2) / (count - (c.call.attributes["unbiased"].AsBool() ? 1 : 0));
      return frontend::SumTo(
          w,
          w.Call(kMultiply, {w.Call(kSubtract, {x, c.operands[1]}), w.Call(kMultiply, {g, scale})}),
          c.operands[operand].shape());
    }
    default:
      return NoGradient(c.call.op);
  }
}

}  // namespace

frontend::ValueOr Adjoint(const AdjointCall& call, size_t operand) {
  frontend::NetworkWriter& w = call.writer;
  const frontend::TypedValue& x = call.operands[operand];
  switch (ops::FamilyOf(call.call.op)) {
    case ops::OpFamily::kElementwise:
      return w.Cast(frontend::SumTo(w, ElementwiseAdjoint(call, operand), x.shape()), x.dtype());
    case ops::OpFamily::kAlongAxis:
      return AlongAxisAdjoint(call, operand);
    case ops::OpFamily::kReshape:
      return w.Reshape(call.gradients[0], x.shape());
    case ops::OpFamily::kMovement:
      return MovementAdjoint(call, operand);
    case ops::OpFamily::kGather:
      if (call.call.op == kDequantizeBlocks) return NoGradient(call.call.op);
      return GatherAdjoint(call);
    case ops::OpFamily::kRoutine:
    case ops::OpFamily::kComposite:
    case ops::OpFamily::kCheck:
      return call.call.op == kCheckAll ? frontend::ValueOr(call.gradients[0])
                                       : NoGradient(call.call.op);
    case ops::OpFamily::kReduction:
      return ReductionAdjoint(call, operand);
    case ops::OpFamily::kNormalization:
      return NormalizationAdjoint(call, operand);
    case ops::OpFamily::kProduct:
      return ProductAdjoint(call, operand);
    case ops::OpFamily::kConvolution:
      return ConvolutionAdjoint(call, operand);
    case ops::OpFamily::kPool:
      break;
  }
  return frontend::PoolGradient(w, call.call, x, call.gradients[0]);
}

}  // namespace hone::language
