// Layers that work element by element, but do not broadcast as NumPy does.

#include "compiler/ops/families.h"
#include "support/status.h"

namespace hone::ops {
namespace {

absl::Status DefineWithVector(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectSameType());
  HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kNumbers));
  HONE_ASSIGN_OR_RETURN(const int axis, call.Axis("axis", call[0].rank(), 1));
  HONE_RETURN_IF_ERROR(call.ExpectShape(1, {call.shape(0)[axis]}));
  return call.Return(call.builder().Compute(call[0].shape, [&](const Indices& i) {
    const Expr x = call[0](i);
    const Expr parameter = call[1]({i[axis]});
    if (call.op() == Op::kBiasAdd) return x + parameter;
    return Select(Less(x, Constant(x.type(), 0)), x * parameter, x);
  }));
}

// At inference nothing is dropped, so the mask is all ones.
absl::Status DefineDropout(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.Float("rate", 0.5).status());
  const TensorRef mask = call.builder().Compute(
      call[0].shape, [&](const Indices& /*i*/) { return Constant(call[0].type, 1); });
  return call.ReturnTuple({call[0], mask});
}

}  // namespace

Definition FindAlongAxis(Op op) {
  switch (op) {
    case Op::kBiasAdd:
    case Op::kPRelu:
      return DefineWithVector;
    case Op::kDropout:
      return DefineDropout;
    default:
      return nullptr;
  }
}

}  // namespace hone::ops
