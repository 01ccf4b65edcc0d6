#include "compiler/codegen/high_product.h"

#include "compiler/loop/statement.h"

namespace hone::codegen {
namespace {

std::optional<int64_t> InEveryLane(const Expr& value) {
  return (value.Is(ExprKind::kBroadcast) ? value[0] : value).AsInt();
}

std::optional<Expr> Unwidened(const Expr& wide) {
  if (wide.Is(ExprKind::kBroadcast)) {
    const std::optional<Expr> scalar = Unwidened(wide[0]);
    return scalar ? std::optional(loop::Broadcast(*scalar, wide.lanes())) : std::nullopt;
  }
  if (wide.Is(ExprKind::kCast) && wide[0].type() == DType::kInt32) return wide[0];
  if (!wide.Is(ExprKind::kInt) || !std::in_range<int32_t>(wide.int_value())) return std::nullopt;
  return IntConstant(DType::kInt32, wide.int_value());
}

}  // namespace

std::optional<std::pair<Expr, Expr>> MatchHighProduct(const Expr& value) {
  if (!value.Is(ExprKind::kCast) || value.type() != DType::kInt32 ||
      value[0].type() != DType::kInt64 || !value[0].Is(ExprKind::kShiftRight) ||
      InEveryLane(value[0][1]) != 32)
    return std::nullopt;
  const Expr& rounded = value[0][0];
  if (!rounded.Is(ExprKind::kAdd) || InEveryLane(rounded[1]) != int64_t{1} << 31U ||
      !rounded[0].Is(ExprKind::kMul))
    return std::nullopt;
  const std::optional<Expr> a = Unwidened(rounded[0][0]);
  const std::optional<Expr> b = Unwidened(rounded[0][1]);
  return a && b ? std::optional(std::pair(*a, *b)) : std::nullopt;
}

}  // namespace hone::codegen
