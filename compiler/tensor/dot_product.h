// The table of dot-product and matrix instructions. Each multiplies the narrow elements of two
// *words*, and adds the products to a sum. A matrix instruction does that for a tile of sums.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "compiler/tensor/expr.h"

namespace hone {

// The table's rows. Traces store these numbers.
enum class DotForm : uint8_t {
  kNone,
  kUnsignedBySigned,
  kSigned,
  kUnsigned,
  kInt16,  // Unlike pmaddubsw on bytes, it never saturates.
  kBFloat16,
  kIntoHalves,  // For uint8 of four bits or fewer, so that eight steps cannot overflow a half.
  kFloat16,
  kUnsignedBySignedInPairs,
  kSignedInPairs,
  kUnsignedInPairs,
  kBFloat16InPairs,
  kUnsignedBySignedInTiles,
  kBFloat16InTiles,
};

struct DotRow {
  DotForm form;
  std::array<DType, 2> elements;
  DType sum;
  // Any of these features provides it. They are separated by spaces, and "gpu" is any GPU.
  std::string_view providers;
  // The new sum, as plain arithmetic on (word, word, sum).
  Expr (*meaning)(const DotRow& row, const Expr& a, const Expr& b, const Expr& sum);
  DType word = DType::kUInt32;
  // One instruction takes this many rows of sums, and words of each. Its columns fill a vector.
  int rows = 1;
  int words = 1;
  // The row that serves sums which make no such tile, on words of 32 bits.
  DotForm for_lanes = form;
  // How long a vector of sums and one word take, where a multiply-add takes 1.
  double cost = 1;

  int ElementsInWord() const { return static_cast<int>(ByteWidth(word) / ByteWidth(elements[0])); }
  bool TakesBytes() const { return ByteWidth(elements[0]) == 1; }
  bool IsMatrix() const { return rows > 1; }
  // Whether its sums are in registers of their own, as AMX's are.
  bool HasTiles() const { return words > 1; }
  // Whether each half of its int32 is a sum of its own, so that only it may add to them.
  bool KeepsHalves() const { return form == DotForm::kIntoHalves || form == DotForm::kFloat16; }
};

std::span<const DotRow> DotRows();
inline const DotRow& RowOf(DotForm form) { return DotRows()[static_cast<size_t>(form) - 1]; }
inline const DotRow& RowOf(const Expr& dot) { return RowOf(static_cast<DotForm>(dot.id())); }

// kNone if no row has this number.
inline DotForm DotFormNumbered(int64_t number) {
  return number >= 0 && number <= std::ssize(DotRows()) ? static_cast<DotForm>(number)
                                                        : DotForm::kNone;
}

inline bool IsByte(DType type) { return type == DType::kInt8 || type == DType::kUInt8; }

// The uint32, or if they need it the uint64, that holds these elements of one type, the first
// lowest, and zeros above them.
Expr Word(std::vector<Expr> elements);
inline bool IsWordOfSeveral(const Expr& e) {
  return e.Is(ExprKind::kWord) && e.operands().size() > 1;
}
// The same as shifts.
Expr ExpandWord(const Expr& word);
// The other way round.
Expr ElementOfWord(const Expr& word, DType type, int place);

Expr Dot(DotForm form, const Expr& a, const Expr& b);

// sum + term, in one instruction if the term is a dot product.
Expr AddTerm(const Expr& sum, const Expr& term);

// Null unless a reduction's step is `accumulator + dot(...)`.
const DotRow* RowOfStep(const Expr& step);

}  // namespace hone
