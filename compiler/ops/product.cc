// Matrix products.

#include "compiler/ops/accumulation.h"
#include "compiler/ops/families.h"
#include "compiler/ops/indexing.h"
#include "support/status.h"

namespace hone::ops {
namespace {

// One side of a product: a batch of matrices, or a vector.
class Factor {
 public:
  Factor(const TensorRef& tensor, bool sums_over_last)
      : tensor_(tensor), sums_over_last_(sums_over_last || tensor.rank() == 1) {}

  bool is_matrix() const { return tensor_.rank() > 1; }
  std::span<const Expr> batch() const {
    return std::span(tensor_.shape).first(is_matrix() ? tensor_.rank() - 2 : 0);
  }
  const Expr& depth() const { return tensor_.shape.end()[sums_over_last_ ? -1 : -2]; }
  // The extent that a matrix gives to the result.
  const Expr& width() const { return tensor_.shape.end()[sums_over_last_ ? -2 : -1]; }

  Expr Read(Indices batch_indices, const Expr& kept, const Expr& summed) const {
    if (is_matrix() && sums_over_last_) batch_indices.push_back(kept);
    batch_indices.push_back(summed);
    if (!sums_over_last_) batch_indices.push_back(kept);
    return tensor_(std::move(batch_indices));
  }

 private:
  const TensorRef& tensor_;
  bool sums_over_last_;
};

absl::Status ReturnProduct(OpCall& call, bool transpose_a, bool transpose_b) {
  if (call[0].rank() == 0 || call[1].rank() == 0) return InvalidError("an operand is a scalar");
  HONE_ASSIGN_OR_RETURN(const DType type, ReadProductType(call));
  const Factor a(call[0], !transpose_a);
  const Factor b(call[1], transpose_b);
  const Sizes depths = {Size::Of(a.depth()), Size::Of(b.depth())};
  if (!call.checks().Equal(depths[0], depths[1])) {
    return InvalidError("cannot multiply ", DescribeShape(call.shape(0)), " by ",
                        DescribeShape(call.shape(1)), ": the summed axes have sizes ", depths[0],
                        " and ", depths[1]);
  }
  if (call.op() != Op::kBatchMatmul && b.is_matrix()) {
    HONE_RETURN_IF_ERROR(call.ExpectRedundant("units", Size::Of(b.width())));
  }
  HONE_ASSIGN_OR_RETURN(const Sizes broadcast,
                        BroadcastShapes(ToSizes(a.batch()), ToSizes(b.batch()), call.checks()));
  const std::vector<Expr> batch = ToExtents(broadcast);
  std::vector<Expr> shape = batch;
  if (a.is_matrix()) shape.push_back(a.width());
  if (b.is_matrix()) shape.push_back(b.width());
  const auto term = [&](const Indices& i, const Indices& r) {
    const auto read = [&](const Factor& factor, size_t axis) {
      const Expr kept = factor.is_matrix() ? i[axis] : Expr();
      return Cast(SumType(type),
                  factor.Read(BroadcastIndices(factor.batch(), batch, i), kept, r[0]));
    };
    return read(a, batch.size()) * read(b, i.size() - 1);
  };
  const TensorRef sum =
      call.builder().Reduce(ExprKind::kAdd, shape, {depths[depths[1].IsFixed() ? 1 : 0]}, term);
  return call.Return(CastTensor(call.builder(), sum, type));
}

absl::Status DefineDense(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectRank(1, 2));
  return ReturnProduct(call, /*transpose_a=*/false, /*transpose_b=*/true);
}

absl::Status DefineMatmul(OpCall& call) {
  HONE_ASSIGN_OR_RETURN(const bool transpose_a, call.Bool("transpose_a", false));
  HONE_ASSIGN_OR_RETURN(const bool transpose_b, call.Bool("transpose_b", false));
  return ReturnProduct(call, transpose_a, transpose_b);
}

absl::Status DefineBatchMatmul(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectRank(0, 3));
  HONE_RETURN_IF_ERROR(call.ExpectRank(1, 3));
  return DefineMatmul(call);
}

}  // namespace

Definition FindProduct(Op op) {
  switch (op) {
    case Op::kDense:
      return DefineDense;
    case Op::kMatmul:
      return DefineMatmul;
    case Op::kBatchMatmul:
      return DefineBatchMatmul;
    default:
      return nullptr;
  }
}

}  // namespace hone::ops
