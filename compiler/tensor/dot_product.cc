#include "compiler/tensor/dot_product.h"

#include <algorithm>
#include <utility>

namespace hone {

using enum ExprKind;

DType ElementOf(DotForm form, int operand) {
  switch (form) {
    case DotForm::kUnsignedBySigned:
    case DotForm::kIntoHalves:
      return operand == 0 ? DType::kUInt8 : DType::kInt8;
    case DotForm::kSigned:
      return DType::kInt8;
    case DotForm::kUnsigned:
      return DType::kUInt8;
    case DotForm::kBFloat16:
      return DType::kBFloat16;
    default:
      return DType::kInt16;
  }
}

Expr Word(std::vector<Expr> elements) {
  const Expr zero = IntConstant(elements[0].type(), 0);
  if (std::ranges::count(elements, zero) == std::ssize(elements)) {
    return IntConstant(DType::kUInt32, 0);
  }
  const bool is_known = std::ranges::all_of(elements, [](const Expr& e) { return e.Is(kInt); });
  const Expr word = Expr::Make(kWord, DType::kUInt32, 1, 0, std::move(elements));
  return is_known ? ExpandWord(word) : word;
}

Expr ExpandWord(const Expr& word) {
  const DType bits = ByteWidth(word[0].type()) == 1 ? DType::kUInt8 : DType::kUInt16;
  Expr packed = IntConstant(DType::kUInt32, 0);
  for (int64_t shift = 0; const Expr& element : word.operands()) {
    const Expr part = Cast(DType::kUInt32,
                           IsFloat(element.type()) ? Bitcast(bits, element) : Cast(bits, element));
    if (shift == 0) {
      packed = part;
    } else {
      packed = Or(packed,
                  part.Is(kInt) ? part * (int64_t{1} << shift) : Binary(kShiftLeft, part, shift));
    }
    shift += 8 * ByteWidth(bits);
  }
  return packed;
}

Expr Dot(DotForm form, const Expr& a, const Expr& b) {
  const DType type = form == DotForm::kBFloat16 ? DType::kFloat32 : DType::kInt32;
  return Expr::Make(kDot, type, 1, static_cast<int64_t>(form), {a, b, IntConstant(type, 0)});
}

Expr AddTerm(const Expr& sum, const Expr& term) {
  const bool fuses = term.Is(kDot) && term[2] == IntConstant(term.type(), 0);
  return fuses ? term.WithOperands({term[0], term[1], sum}) : sum + term;
}

}  // namespace hone
