// Between floats and the integers that stand for them.

#include "compiler/ops/quantization.h"

#include <vector>

#include "compiler/ops/families.h"
#include "support/status.h"

namespace hone::ops {
namespace {

using Operands = const std::vector<Expr>&;

absl::Status ExpectFloat32(const OpCall& call, size_t first) {
  for (size_t k = first; k < call.operands().size(); ++k) {
    if (call[k].type != DType::kFloat32) {
      return InvalidError("operand ", k + 1, " must be float32, not ", DTypeName(call[k].type));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status DefineQuantize(OpCall& call) {
  HONE_RETURN_IF_ERROR(ExpectFloat32(call, 0));
  HONE_ASSIGN_OR_RETURN(const DType type, call.ElementType("out_dtype"));
  if (!IsInteger(type)) return InvalidError("attribute out_dtype must be a type of integers");
  return MapElements(call, [&](Operands x) {
    return Cast(type, Unary(ExprKind::kRoundEven, x[0] / x[1]) + x[2]);
  });
}

absl::Status DefineDequantize(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kIntegers));
  HONE_RETURN_IF_ERROR(ExpectFloat32(call, 1));
  return MapElements(call, [](Operands x) {
    const Expr steps = Cast(DType::kFloat32, x[0]);
    return (x.size() == 3 ? steps - x[2] : steps) * x[1];
  });
}

absl::Status DefineSubtractZero(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectType(0, Domain::kIntegers));
  HONE_RETURN_IF_ERROR(call.ExpectType(1, Domain::kIntegers));
  return MapElements(
      call, [](Operands x) { return Cast(DType::kInt32, x[0]) - Cast(DType::kInt32, x[1]); });
}

}  // namespace hone::ops
