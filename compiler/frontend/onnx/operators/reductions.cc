// Reductions over axes, and the running sum.

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/frontend/formulas/control_writer.h"
#include "compiler/frontend/formulas/formulas.h"
#include "compiler/frontend/formulas/network_writer.h"
#include "compiler/frontend/formulas/statistics.h"
#include "compiler/frontend/onnx/node_writer.h"
#include "compiler/frontend/onnx/operators.h"
#include "compiler/graph/attributes.h"
#include "compiler/graph/op.h"
#include "compiler/tensor/dtype.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;

// The axes were an attribute before opset 18, or 13 for ReduceSum.
absl::StatusOr<Ints> ReducedAxes(NodeWriter& node) {
  const int64_t rank = node.input(0).rank();
  HONE_ASSIGN_OR_RETURN(Ints axes, node.KnownInts(1, "axes", Ints{}));
  if (axes.empty() && !node.Flag("noop_with_empty_axes")) return FirstIntegers(rank);
  return ResolveAxes(std::move(axes), rank);
}

ValueOr Reduce(NodeWriter& node, Op op, const ValueOr& x, bool keep_axes) {
  HONE_ASSIGN_OR_RETURN(const Ints axes, ReducedAxes(node));
  if (axes.empty()) return x;
  return node.Call(op, {x}, {{"axis", axes}, {"keepdims", keep_axes}});
}

ValueOr Reduce(NodeWriter& node, Op op, const ValueOr& x) {
  return Reduce(node, op, x, node.Flag("keepdims", true));
}

template <Op kOp, Op kOnBooleans = kOp>
ValueOr Plain(NodeWriter& node) {
  const TypedValue& x = node.input(0);
  return Reduce(node, x.dtype() == DType::kBool ? kOnBooleans : kOp, x);
}

ValueOr SumSquare(NodeWriter& node) {
  return Reduce(node, Op::kSum, node.Call(Op::kMultiply, {node.input(0), node.input(0)}));
}

ValueOr L1(NodeWriter& node) {
  return Reduce(node, Op::kSum, node.Call(Op::kAbs, {node.input(0)}));
}

ValueOr L2(NodeWriter& node) { return node.Call(Op::kSqrt, {SumSquare(node)}); }

ValueOr LogSum(NodeWriter& node) { return node.Call(Op::kLog, {Plain<Op::kSum>(node)}); }

ValueOr LogSumExp(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const Ints axes, ReducedAxes(node));
  return LogOfSummedExp(node.In(0), axes, node.Flag("keepdims", true));
}

// Roots and logarithms of integers are taken in float64.
template <ValueOr (*kConvert)(NodeWriter&)>
ValueOr InFloats(NodeWriter& node) {
  const DType type = node.input(0).dtype();
  if (IsFloat(type)) return InFloat32<kConvert>(node);
  HONE_ASSIGN_OR_RETURN(const TypedValue x, node.In(0).Cast(DType::kFloat64));
  node.SetInput(0, x);
  return node.Cast(kConvert(node), type);
}

template <Op kOp>
ValueOr Position(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const int64_t axis, node.Axis(0));
  const Attributes attributes = {{"axis", Ints{axis}},
                                 {"keepdims", node.Flag("keepdims", true)},
                                 {"select_last_index", node.Flag("select_last_index")}};
  return node.Cast(node.Call(kOp, {node.input(0)}, attributes), DType::kInt64);
}

ValueOr Cumulative(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const Ints axes, node.KnownInts(1, "axis"));
  if (axes.size() != 1) return InvalidError("it needs one axis");
  HONE_ASSIGN_OR_RETURN(const int64_t axis, ResolveAxis(axes.front(), node.input(0).rank()));
  const auto directed = [&](const Term& x) { return node.Flag("reverse") ? x.Reverse(axis) : x; };
  return directed(
      RunningSum(directed(node.In(0)), axis, node.op() == "CumProd", node.Flag("exclusive")));
}

// Each step doubles the window that an element has summed, in the domain of logarithms.
ValueOr LogCumSumExp(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const int64_t axis, node.Axis(0));
  const Size& length = node.input(0).sizes()[axis];
  const Term place = Count(node, length);
  const auto step = [&](const Term& index, const Values& state) -> absl::StatusOr<LoopStep> {
    const Term window = index.Like(1).With(Op::kLeftShift, index);
    const Term own = node.Of(state[0]);
    const Term earlier = own.Take(axis, place - window);
    const Term high = own.With(Op::kMaximum, earlier);
    const Term sum =
        high + ((own.With(Op::kMinimum, earlier) - high).Apply(Op::kExp) + 1).Apply(Op::kLog);
    const Term next = (place < window)
                          .AlongAxis(axis, state[0].rank())
                          .Choose(own, high.Apply(Op::kIsInf).Choose(high, sum));
    HONE_ASSIGN_OR_RETURN(const Values after,
                          AllOf({next.Reshape(state[0].sizes()), window * 2 < length}));
    return LoopStep{{after[0]}, {}, after[1]};
  };
  constexpr int64_t kMostDoublings = 62;
  HONE_ASSIGN_OR_RETURN(const TypedValue start, node.In(0).Cast(DType::kFloat64));
  HONE_ASSIGN_OR_RETURN(const Values sums, WriteLoop(node, kMostDoublings, {start}, step));
  return node.Cast(sums[0], node.input(0).dtype());
}

}  // namespace

std::vector<OnnxOperator> OnnxReductions() {
  const std::vector<OnnxAttributeRule> reduce = {
      {"axes", kInts}, {"keepdims", kInt}, {"noop_with_empty_axes", kInt}};
  const std::vector<OnnxAttributeRule> position = {
      {"axis", kInt}, {"keepdims", kInt}, {"select_last_index", kInt}};
  const std::vector<OnnxAttributeRule> cumulative = {{"exclusive", kInt}, {"reverse", kInt}};
  return {
      {"ArgMax", Position<Op::kArgMax>, 1, 1, position},
      {"ArgMin", Position<Op::kArgMin>, 1, 1, position},
      {"CumProd", Cumulative, 2, 2, cumulative},
      {"CumSum", Cumulative, 2, 2, cumulative},
      {"ReduceL1", L1, 1, 2, reduce},
      {"ReduceL2", InFloats<L2>, 1, 2, reduce},
      {"ReduceLogSum", InFloats<LogSum>, 1, 2, reduce},
      {"ReduceLogSumExp", InFloats<LogSumExp>, 1, 2, reduce},
      {"ReduceMax", Plain<Op::kMax, Op::kAny>, 1, 2, reduce},
      {"ReduceMean", Plain<Op::kMean>, 1, 2, reduce},
      {"ReduceMin", Plain<Op::kMin, Op::kAll>, 1, 2, reduce},
      {"ReduceProd", Plain<Op::kProd>, 1, 2, reduce},
      {"ReduceSum", Plain<Op::kSum>, 1, 2, reduce},
      {"ReduceSumSquare", InFloat32<SumSquare>, 1, 2, reduce},
      {"LogCumSumExp", LogCumSumExp, 1, 1, {{"axis", OnnxAttributeRule::Kind::kInt}}},
  };
}

}  // namespace hone::frontend
