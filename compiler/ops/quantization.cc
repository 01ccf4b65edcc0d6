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

absl::Status DefineDequantizeBlocks(OpCall& call) {
  HONE_ASSIGN_OR_RETURN(const int64_t bits, call.Int("bits"));
  HONE_ASSIGN_OR_RETURN(const int64_t block, call.Int("block_size"));
  HONE_ASSIGN_OR_RETURN(const int64_t depth, call.Int("depth"));
  if (bits != 2 && bits != 4 && bits != 8) return InvalidError("attribute bits must be 2, 4 or 8");
  if (block < 1 || depth < 1) return InvalidError("block_size and depth must be positive");
  if (call[0].type != DType::kUInt32) return InvalidError("operand 1 must be uint32");
  HONE_RETURN_IF_ERROR(call.ExpectRank(0, 2));
  HONE_RETURN_IF_ERROR(call.ExpectType(1, Domain::kFloats));
  const int64_t in_word = 32 / bits;
  const Size rows = call.shape(0)[0];
  if (!call.checks().AtMost(CeilDiv(Size(depth), in_word), call.shape(0)[1]))
    return InvalidError("its words hold fewer than ", depth, " elements");
  for (size_t k = 1; k < call.operands().size(); ++k) {
    HONE_RETURN_IF_ERROR(call.ExpectShape(k, {rows, CeilDiv(Size(depth), block)}));
  }
  return call.Return(call.builder().Compute({rows, depth}, [&](const Indices& i) {
    const auto of_block = [&](size_t k) {
      return Cast(DType::kFloat32, call[k]({i[0], FloorDiv(i[1], block)}));
    };
    const Expr word = call[0]({i[0], FloorDiv(i[1], in_word)});
    const Expr shift = Cast(DType::kUInt32, FloorMod(i[1], in_word) * bits);
    const Expr field = And(Binary(ExprKind::kShiftRight, word, shift), (int64_t{1} << bits) - 1);
    const Expr zero = call.operands().size() == 3
                          ? of_block(2)
                          : IntConstant(DType::kFloat32, int64_t{1} << (bits - 1));
    // A block shares the second product, which leaves one multiply-add for each element.
    return Fma(Cast(DType::kFloat32, Cast(DType::kInt32, field)), of_block(1), -zero * of_block(1));
  }));
}

}  // namespace hone::ops
