// Reductions over axes, and running ones.

#include "compiler/frontend/formulas/formulas.h"
#include "compiler/frontend/formulas/layer_parts.h"
#include "compiler/frontend/formulas/statistics.h"
#include "compiler/frontend/torch/operators.h"
#include "compiler/frontend/torch/operators/parts.h"

namespace hone::frontend::torch {
namespace {

using enum Op;

Term Terms(AtenCall& call) { return call.Vector().Cast(call.work_type()); }
Term ReduceAxes(AtenCall& call, Op op, const Term& x) {
  return x.Reduce(op, call.Axes(), call.Flag("keepdim"));
}

template <Op kOp>
Value Reduce(AtenCall& call) {
  return ReduceAxes(call, kOp, Converted(call, call.Vector(), call.work_type()));
}

// An empty list of axes means none here, unlike elsewhere.
template <Op kOp>
Value ReduceTruths(AtenCall& call) {
  const Term truths = call.Vector().Cast(DType::kBool);
  return call["dim"].kind == Value::Kind::kList && call["dim"].items.empty()
             ? truths
             : ReduceAxes(call, kOp, truths);
}

Value WithoutNan(AtenCall& call) {
  const Term is_number = call.Vector().Equals(call.Vector());
  const Term sum = ReduceAxes(call, kSum, is_number.Choose(Terms(call), 0));
  return call.op() == "nansum" ? sum
                               : sum / ReduceAxes(call, kSum, is_number.Cast(call.work_type()));
}

Term Comparable(AtenCall& call) {
  return ElementTypeOf(call.self()) == DType::kBool ? call.Vector().Cast(DType::kUInt8)
                                                    : call.Vector();
}

template <Op kOp>
Value PlaceOfExtreme(AtenCall& call) {
  return ReduceAxes(call, kOp, Comparable(call));
}

template <Op kOfTwo, Op kReduction, Op kPlace>
Value MaxOrMin(AtenCall& call) {
  if (call.Has("other")) return call.Operand(0).With(kOfTwo, call.Operand(1));
  return std::vector{ReduceAxes(call, kReduction, Comparable(call)),
                     ReduceAxes(call, kPlace, Comparable(call))};
}

Value Spread(AtenCall& call) {
  const Term x = Terms(call);
  Size count = 1;
  for (const int64_t axis : call.Axes()) count *= ShapeOf(x)[axis];
  const Term centred = x - x.Reduce(kMean, call.Axes(), /*keeps_axes=*/true);
  const Term divisor =
      (x.Like(count) - call.Float("correction", call.Flag("unbiased", true) ? 1 : 0))
          .With(kMaximum, 0);
  const Term variance = ReduceAxes(call, kSum, centred * centred) / divisor;
  return std::vector{call.op().starts_with("std") ? variance.Apply(kSqrt) : variance,
                     ReduceAxes(call, kMean, x)};
}

Value Norm(AtenCall& call) {
  const bool is_frobenius = call.Text("ord") == "fro";
  if (call.op() == "linalg_norm" && call.Has("ord") && !is_frobenius)
    RefuseIf(call.Axes().size() != 1 || !call["ord"].IsNumber(), "the norm of a matrix");
  const double order = is_frobenius ? 2 : call.Float(call.Has("p") ? "p" : "ord", 2);
  return VectorNorm(Terms(call), order, call.Axes(), call.Flag("keepdim"));
}

Value Running(AtenCall& call) {
  return RunningSum(Terms(call), call.Axis("dim"), call.op() == "cumprod", false);
}

Value Differences(AtenCall& call) {
  const int64_t axis = call.Axis("dim", -1);
  std::vector<Term> parts;
  for (const Value& part : {call["prepend"], call[0], call["append"]}) {
    if (!part.IsNone()) parts.push_back(Converted(call, part, call.result_type()));
  }
  Term x = Concatenate(parts, axis);
  constexpr int64_t kHighestOrder = 1000;
  RefuseIf(call.Int("n", 1) > kHighestOrder, "an order above ", kHighestOrder);
  if (call.Int("n", 1) == 0) return call.self();
  for (int64_t order = 0; order < call.Int("n", 1); ++order) {
    const Size length = ShapeOf(x).at(axis);
    const Size count = Max(length - 1, 0);
    x = x.Part(axis, length - count, count)
            .With(x->dtype() == DType::kBool ? kNotEqual : kSubtract, x.Part(axis, 0, count));
  }
  return x;
}

Value AreEqual(AtenCall& call) {
  const Sizes first = ShapeOf(call.self());
  const Sizes second = ShapeOf(call.In("other"));
  RefuseIf(first != second && !(first.IsFixed() && second.IsFixed()), "shapes that vary");
  if (first != second) return Value::Truth(0);
  const DType type = CommonType(call[0], call[1]);
  return Value::Computed(Value::Kind::kBool,
                         call.self().Cast(type).Equals(call.In("other").Cast(type)).Apply(kAll));
}

}  // namespace

std::vector<AtenOperator> Reductions() {
  using enum AtenOperator::Kind;
  return {
      {"sum", Reduce<kSum>, "dim keepdim"},
      {"mean", Reduce<kMean>, "dim keepdim"},
      {"prod", Reduce<kProd>, "dim keepdim"},
      {"amax", Reduce<kMax>, "dim keepdim"},
      {"amin", Reduce<kMin>, "dim keepdim"},
      {"aminmax",
       [](AtenCall& call) -> Value {
         return std::vector{ReduceAxes(call, kMin, Terms(call)),
                            ReduceAxes(call, kMax, Terms(call))};
       },
       "dim keepdim"},
      {"all", ReduceTruths<kAll>, "dim keepdim"},
      {"any", ReduceTruths<kAny>, "dim keepdim"},
      {"nansum nanmean", WithoutNan, "dim keepdim"},
      {"max", MaxOrMin<kMaximum, kMax, kArgMax>, "other dim keepdim"},
      {"min", MaxOrMin<kMinimum, kMin, kArgMin>, "other dim keepdim"},
      {"argmax", PlaceOfExtreme<kArgMax>, "dim keepdim"},
      {"argmin", PlaceOfExtreme<kArgMin>, "dim keepdim"},
      {"var std var_mean std_mean", Spread, "dim unbiased correction keepdim"},
      {"norm linalg_vector_norm linalg_norm frobenius_norm", Norm, "p ord dim keepdim"},
      {"logsumexp special_logsumexp",
       [](AtenCall& call) -> Value {
         return LogOfSummedExp(Terms(call), call.Axes(), call.Flag("keepdim"));
       },
       "dim keepdim"},
      {"count_nonzero",
       [](AtenCall& call) -> Value {
         return ReduceAxes(call, kSum, call.Vector().Cast(DType::kBool).Cast(DType::kInt64));
       },
       "dim"},
      {"trace",
       [](AtenCall& call) -> Value { return DiagonalOf(Terms(call), 0, 0, 1).Apply(kSum); }},
      {"sum_to_size",
       [](AtenCall& call) -> Value { return SumTo(call, call.Operand(0), call.SizeList("size")); },
       "size"},
      {"cumsum cumprod", Running, "dim"},
      {"diff", Differences, "n dim prepend append"},
      {"equal", AreEqual, "other", kExact},
  };
}

}  // namespace hone::frontend::torch
