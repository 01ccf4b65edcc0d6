// Softmax and the normalising layers. What is computed once a row has a stage of its own.

#include "compiler/ops/accumulation.h"
#include "compiler/ops/families.h"
#include "compiler/ops/indexing.h"
#include "support/status.h"

namespace hone::ops {
namespace {

absl::Status DefineSoftmax(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kFloats));
  HONE_ASSIGN_OR_RETURN(const int axis, call.Axis("axis", call[0].rank(), -1));
  WorkloadBuilder& builder = call.builder();
  const TensorRef& data = call[0];
  const Rows rows(data.shape, {axis});
  const TensorRef peak =
      rows.Reduce(builder, ExprKind::kMax, [&](const Indices& i) { return Widen(data(i)); });
  const auto shifted = [&](const Indices& i) { return Widen(data(i)) - peak(rows.RowOf(i)); };
  const TensorRef exponential = builder.Compute(
      data.shape, [&](const Indices& i) { return Unary(ExprKind::kExp, shifted(i)); });
  // In attention, a product sums as many terms in float32, so float64 here would only cost time.
  const bool feeds_product = call.Raw("feeds_product") == true;
  const TensorRef sum = rows.Reduce(builder, ExprKind::kAdd, exponential,
                                    feeds_product ? OpenLength::kTypical : OpenLength::kLong);
  if (call.op() == Op::kLogSoftmax) {
    const TensorRef log_sum = builder.Compute(
        rows.shape(), [&](const Indices& row) { return Unary(ExprKind::kLog, sum(row)); });
    return call.Return(builder.Compute(data.shape, [&](const Indices& i) {
      return Cast(data.type, shifted(i) - log_sum(rows.RowOf(i)));
    }));
  }
  const TensorRef reciprocal = builder.Compute(
      rows.shape(), [&](const Indices& row) { return Constant(sum.type, 1) / sum(row); });
  return call.Return(builder.Compute(data.shape, [&](const Indices& i) {
    return Cast(data.type, exponential(i) * reciprocal(rows.RowOf(i)));
  }));
}

// What layer_norm and batch_norm share. The operands after the first are vectors along the axis.
class Normalizer {
 public:
  static absl::StatusOr<Normalizer> Read(OpCall& call, int default_axis) {
    Normalizer normalizer(call.operands());
    HONE_ASSIGN_OR_RETURN(normalizer.axis_, call.Axis("axis", call[0].rank(), default_axis));
    HONE_ASSIGN_OR_RETURN(normalizer.epsilon_, call.Float("epsilon", 1e-5));
    HONE_ASSIGN_OR_RETURN(normalizer.center_, call.Bool("center", true));
    HONE_ASSIGN_OR_RETURN(normalizer.scale_, call.Bool("scale", true));
    for (size_t k = 0; k < call.operands().size(); ++k) {
      HONE_RETURN_IF_ERROR(call.ExpectType(k, Domain::kFloats));
      if (k > 0) HONE_RETURN_IF_ERROR(call.ExpectShape(k, {call.shape(0)[normalizer.axis_]}));
    }
    return normalizer;
  }

  int axis() const { return axis_; }
  DType type() const { return SumType(operands_[0].type); }

  Expr Vector(size_t operand, const Expr& index) const {
    return Cast(type(), operands_[operand]({index}));
  }

  Expr InverseDeviation(const Expr& variance) const {
    return Constant(type(), 1) / Unary(ExprKind::kSqrt, variance + Constant(type(), epsilon_));
  }

  // Applies gamma and beta to the normalised element `i`.
  Expr Finish(Expr value, const Indices& i) const {
    if (scale_) value = value * Vector(1, i[axis_]);
    if (center_) value = value + Vector(2, i[axis_]);
    return Cast(operands_[0].type, value);
  }

 private:
  explicit Normalizer(std::span<const TensorRef> operands) : operands_(operands) {}

  std::span<const TensorRef> operands_;
  int axis_ = 0;
  double epsilon_ = 0;
  bool center_ = true;
  bool scale_ = true;
};

absl::Status DefineLayerNorm(OpCall& call) {
  HONE_ASSIGN_OR_RETURN(const Normalizer normalizer, Normalizer::Read(call, -1));
  WorkloadBuilder& builder = call.builder();
  const TensorRef& data = call[0];
  const Rows rows(data.shape, {normalizer.axis()});
  const Expr length = SizeAs(normalizer.type(), rows.length());
  const TensorRef sum =
      rows.Reduce(builder, ExprKind::kAdd, [&](const Indices& i) { return Widen(data(i)); });
  const TensorRef mean =
      builder.Compute(rows.shape(), [&](const Indices& row) { return sum(row) / length; });
  // Centred first: the mean of squares less the square of the mean cancels badly.
  const auto centred = [&](const Indices& i) { return Widen(data(i)) - mean(rows.RowOf(i)); };
  const TensorRef squares = rows.Reduce(builder, ExprKind::kAdd,
                                        [&](const Indices& i) { return centred(i) * centred(i); });
  const TensorRef inverse = builder.Compute(rows.shape(), [&](const Indices& row) {
    return normalizer.InverseDeviation(squares(row) / length);
  });
  return call.Return(builder.Compute(data.shape, [&](const Indices& i) {
    return normalizer.Finish(centred(i) * inverse(rows.RowOf(i)), i);
  }));
}

absl::Status DefineBatchNorm(OpCall& call) {
  constexpr size_t kMean = 3;
  constexpr size_t kVariance = 4;
  HONE_ASSIGN_OR_RETURN(const Normalizer normalizer, Normalizer::Read(call, 1));
  const TensorRef inverse = call.builder().Compute(call[kVariance].shape, [&](const Indices& c) {
    return normalizer.InverseDeviation(normalizer.Vector(kVariance, c[0]));
  });
  const TensorRef result = call.builder().Compute(call[0].shape, [&](const Indices& i) {
    const Expr& channel = i[normalizer.axis()];
    const Expr centred = Widen(call[0](i)) - normalizer.Vector(kMean, channel);
    return normalizer.Finish(centred * inverse({channel}), i);
  });
  return call.ReturnTuple({result, call[kMean], call[kVariance]});
}

}  // namespace

Definition FindNormalization(Op op) {
  switch (op) {
    case Op::kSoftmax:
    case Op::kLogSoftmax:
      return DefineSoftmax;
    case Op::kLayerNorm:
      return DefineLayerNorm;
    case Op::kBatchNorm:
      return DefineBatchNorm;
    default:
      return nullptr;
  }
}

}  // namespace hone::ops
