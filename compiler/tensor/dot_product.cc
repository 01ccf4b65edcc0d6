#include "compiler/tensor/dot_product.h"

#include <algorithm>
#include <utility>

namespace hone {

using enum ExprKind;

namespace {

DType BitsOf(DType type) {
  const int64_t bytes = ByteWidth(type);
  return bytes == 1 ? DType::kUInt8 : (bytes == 2 ? DType::kUInt16 : DType::kUInt32);
}

Expr ProductAt(const DotRow& row, const Expr& a, const Expr& b, int place, DType type) {
  return Cast(type, ElementOfWord(a, row.elements[0], place)) *
         Cast(type, ElementOfWord(b, row.elements[1], place));
}

Expr SumOfProducts(const DotRow& row, const Expr& a, const Expr& b, const Expr& sum) {
  Expr total = sum;
  for (int place = 0; place < row.ElementsInWord(); ++place)
    total = total + ProductAt(row, a, b, place, row.sum);
  return total;
}

Expr SumsInHalves(const DotRow& row, const Expr& a, const Expr& b, const Expr& sum) {
  const bool is_float = IsFloat(row.elements[0]);
  const DType half = is_float ? DType::kFloat16 : DType::kInt16;
  const DType wide = is_float ? DType::kFloat32 : DType::kInt32;
  std::vector<Expr> halves;
  for (int place = 0; place < row.ElementsInWord();) {
    Expr total =
        Cast(wide, ElementOfWord(Cast(DType::kUInt32, sum), half, static_cast<int>(halves.size())));
    for (int i = 0; i < row.ElementsInWord() / 2; ++i)
      total = total + ProductAt(row, a, b, place++, wide);
    halves.push_back(Cast(half, total));
  }
  return Cast(row.sum, ExpandWord(Expr::Make(kWord, DType::kUInt32, 1, 0, std::move(halves))));
}

constexpr auto MakeDotRows() {
  using enum DType;
  using F = DotForm;
  constexpr double kOfTiles = 1.0 / 8;  // 16 cycles for 16 rows and 16 words, beside two pipes.
  return std::to_array<DotRow>({
      // vpdpbusd, usdot, dp4a.
      {F::kUnsignedBySigned,
       {kUInt8, kInt8},
       kInt32,
       "avx512vnni avxvnni i8mm dsp gpu",
       SumOfProducts},
      // sdot and udot.
      {F::kSigned, {kInt8, kInt8}, kInt32, "dotprod dsp gpu", SumOfProducts},
      {F::kUnsigned, {kUInt8, kUInt8}, kInt32, "dotprod dsp gpu", SumOfProducts},
      // pmaddwd, vpdpwssd.
      {F::kInt16, {kInt16, kInt16}, kInt32, "sse2", SumOfProducts},
      // vdpbf16ps, bfdot.
      {F::kBFloat16, {kBFloat16, kBFloat16}, kFloat32, "avx512bf16 bf16", SumOfProducts},
      // pmaddubsw and paddw.
      {F::kIntoHalves, {kUInt8, kInt8}, kInt32, "ssse3", SumsInHalves},
      // fmla on float16.
      {F::kFloat16, {kFloat16, kFloat16}, kInt32, "fullfp16", SumsInHalves},
      // usmmla, smmla, ummla and bfmmla.
      {F::kUnsignedBySignedInPairs,
       {kUInt8, kInt8},
       kInt32,
       "i8mm",
       SumOfProducts,
       kUInt64,
       2,
       1,
       F::kUnsignedBySigned},
      {F::kSignedInPairs, {kInt8, kInt8}, kInt32, "i8mm", SumOfProducts, kUInt64, 2, 1, F::kSigned},
      {F::kUnsignedInPairs,
       {kUInt8, kUInt8},
       kInt32,
       "i8mm",
       SumOfProducts,
       kUInt64,
       2,
       1,
       F::kUnsigned},
      {F::kBFloat16InPairs,
       {kBFloat16, kBFloat16},
       kFloat32,
       "bf16",
       SumOfProducts,
       kUInt64,
       2,
       1,
       F::kBFloat16},
      // tdpbusd or tdpbsud, and tdpbf16ps.
      {F::kUnsignedBySignedInTiles,
       {kUInt8, kInt8},
       kInt32,
       "amx-int8",
       SumOfProducts,
       kUInt32,
       16,
       16,
       F::kUnsignedBySigned,
       kOfTiles},
      {F::kBFloat16InTiles,
       {kBFloat16, kBFloat16},
       kFloat32,
       "amx-bf16",
       SumOfProducts,
       kUInt32,
       16,
       16,
       F::kBFloat16,
       kOfTiles},
  });
}

constexpr auto kDotRows = MakeDotRows();

}  // namespace

std::span<const DotRow> DotRows() { return kDotRows; }

Expr Word(std::vector<Expr> elements) {
  const DType type =
      std::ssize(elements) * ByteWidth(elements[0].type()) > 4 ? DType::kUInt64 : DType::kUInt32;
  const Expr zero = IntConstant(elements[0].type(), 0);
  if (std::ranges::count(elements, zero) == std::ssize(elements)) return IntConstant(type, 0);
  const bool is_known = std::ranges::all_of(elements, [](const Expr& e) { return e.Is(kInt); });
  const Expr word = Expr::Make(kWord, type, 1, 0, std::move(elements));
  return is_known ? ExpandWord(word) : word;
}

Expr ExpandWord(const Expr& word) {
  const DType bits = BitsOf(word[0].type());
  Expr packed = IntConstant(word.type(), 0);
  for (int64_t shift = 0; const Expr& element : word.operands()) {
    const Expr part =
        Cast(word.type(), IsFloat(element.type()) ? Bitcast(bits, element) : Cast(bits, element));
    if (shift == 0) {
      packed = part;
    } else {
      packed = Or(packed, part.Is(kInt) && shift < 32 ? part * (int64_t{1} << shift)
                                                      : Binary(kShiftLeft, part, shift));
    }
    shift += 8 * ByteWidth(bits);
  }
  return packed;
}

Expr ElementOfWord(const Expr& word, DType type, int place) {
  const Expr shifted = Binary(kShiftRight, word, 8 * ByteWidth(type) * place);
  return IsFloat(type) ? Bitcast(type, Cast(BitsOf(type), shifted)) : Cast(type, shifted);
}

Expr Dot(DotForm form, const Expr& a, const Expr& b) {
  const DType type = RowOf(form).sum;
  return Expr::Make(kDot, type, 1, static_cast<int64_t>(form), {a, b, IntConstant(type, 0)});
}

Expr AddTerm(const Expr& sum, const Expr& term) {
  const bool fuses = term.Is(kDot) && term[2] == IntConstant(term.type(), 0);
  return fuses ? term.WithOperands({term[0], term[1], sum}) : sum + term;
}

const DotRow* RowOfStep(const Expr& step) {
  return step.Is(kAdd) && step[0].Is(kAccumulator) && step[1].Is(kDot) ? &RowOf(step[1]) : nullptr;
}

}  // namespace hone
