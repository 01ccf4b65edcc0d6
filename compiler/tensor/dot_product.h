// Dot-product instructions. They multiply the narrow elements of two 32-bit words, and add up.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/tensor/expr.h"

namespace hone {

// By the operands' elements. Traces store these numbers.
enum class DotForm : uint8_t {
  kNone,
  kUnsignedBySigned,  // x86's vpdpbusd.
  kSigned,            // Arm's sdot.
  kUnsigned,          // Arm's udot.
  kInt16,             // x86's pmaddwd and vpdpwssd. Unlike pmaddubsw, they never saturate.
  kBFloat16,          // x86's vdpbf16ps, which sums in float32.
  // x86's pmaddubsw, for uint8 of four bits or fewer by int8. Each half of its int32 is a sum of
  // its own, which eight steps cannot overflow.
  kIntoHalves,
};

// kNone if no form has this number.
inline DotForm DotFormNumbered(int64_t number) {
  const bool exists = number >= 0 && number <= static_cast<int64_t>(DotForm::kIntoHalves);
  return exists ? static_cast<DotForm>(number) : DotForm::kNone;
}

// The type of the elements in operand 0 or 1.
DType ElementOf(DotForm form, int operand);
inline bool IsByte(DType type) { return type == DType::kInt8 || type == DType::kUInt8; }
inline int ElementsInWord(DotForm form) {
  return form == DotForm::kInt16 || form == DotForm::kBFloat16 ? 2 : 4;
}

// The uint32 that holds these elements of one type, the first lowest, and zeros above them.
Expr Word(std::vector<Expr> elements);
inline bool IsWordOfSeveral(const Expr& e) {
  return e.Is(ExprKind::kWord) && e.operands().size() > 1;
}
// The same as shifts.
Expr ExpandWord(const Expr& word);

// An int32, or a float32 for kBFloat16.
Expr Dot(DotForm form, const Expr& a, const Expr& b);
inline DotForm FormOf(const Expr& dot) { return static_cast<DotForm>(dot.id()); }

// sum + term, in one instruction if the term is a dot product.
Expr AddTerm(const Expr& sum, const Expr& term);

}  // namespace hone
