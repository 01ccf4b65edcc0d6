#include "compiler/schedule/rewrites/field_dot.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/tensor/builder.h"
#include "compiler/tensor/edit.h"
#include "compiler/tensor/simplify.h"

namespace hone::schedule {
namespace {

using enum ExprKind;

// With the stage's last axis counting groups of four steps.
struct FieldProduct {
  std::vector<Expr> bytes;  // The four reads.
  Expr word;
  Expr shift;  // Of the first field.
  int64_t mask = 0;
};

std::optional<FieldProduct> MatchFieldProduct(const Stage& stage) {
  const Expr& value = stage.values[0];
  if (!stage.IsReduction() || stage.axis_count() != stage.rank + 1 ||
      value.type() != DType::kInt32 || !value.Is(kAdd) || !value[1].Is(kMul) ||
      !value[0].Is(kAccumulator) || stage.initial[0].AsInt() != 0 ||
      stage.extents.back().AsInt().value_or(1) % 4 != 0)
    return std::nullopt;
  const Expr& byte = value[1][0];
  const Expr& field = value[1][1];
  const Expr step = Axis(stage.rank);
  if (!byte.Is(kCast) || !byte[0].Is(kRead) || byte[0].type() != DType::kInt8 ||
      byte[0].operands().empty() || byte[0].operands().back() != step || !field.Is(kCast) ||
      !field[0].Is(kAnd) || !field[0][1].Is(kInt) || !field[0][0].Is(kShiftRight) ||
      field[0].type() != DType::kUInt32 || !field[0][0][1].Is(kCast) ||
      field[0][0][1][0].type() != kIndexType)
    return std::nullopt;
  Simplifier simplifier(stage);
  simplifier.Assume(step, stage.extents.back().int_value() / 4);
  const auto at = [&](const Expr& expr, int place) {
    return simplifier.Simplify(Substitute(expr, step, step * 4 + place));
  };
  const Expr& word = field[0][0][0];
  const Expr& shift = field[0][0][1][0];
  FieldProduct product = {{}, at(word, 0), at(shift, 0), field[0][1].int_value()};
  const Bounds shifts = simplifier.BoundsOf(product.shift);
  if (shifts.low < 0 || shifts.high > 7 || (product.mask << shifts.high) > 0xff)
    return std::nullopt;
  for (int place = 0; place < 4; ++place) {
    if (at(word, place) != product.word ||
        simplifier.Simplify(at(shift, place) - product.shift).AsInt() != 8 * place)
      return std::nullopt;
    product.bytes.push_back(at(byte[0], place));
  }
  return product;
}

Expr FieldsAt(const FieldProduct& product, const Expr& shift, int64_t ones) {
  const Expr shifted = Binary(kShiftRight, product.word, Cast(DType::kUInt32, shift));
  return product.mask * ones == 0xffffffff ? shifted : And(shifted, product.mask * ones);
}

// A long word takes two groups of steps.
Expr DotOfBytes(const FieldProduct& product, const Expr& step, DotForm form) {
  const Expr fields = FieldsAt(product, product.shift, 0x1010101);
  if (RowOf(form).word == DType::kUInt32) return Dot(form, fields, Word(product.bytes));
  std::vector<Expr> words;
  std::vector<Expr> bytes;
  for (const int half : {0, 1}) {
    words.push_back(Substitute(fields, step, step * 2 + half));
    for (const Expr& byte : product.bytes) bytes.push_back(Substitute(byte, step, step * 2 + half));
  }
  return Dot(form, Word(words), Word(bytes));
}

// Each step takes the even or the odd bytes of a word, and a copy of the data in that order.
Expr DotOf16Bits(const FieldProduct& product, const Expr& step, WorkloadBuilder& builder) {
  const Expr& read = product.bytes[0];
  const TensorRef copy =
      builder.Compute(builder.workload().tensors[read.id()].shape, [&](Indices i) {
        const Expr place = i.back();
        i.back() =
            FloorDiv(place, 4) * 4 + FloorMod(FloorDiv(place, 2), 2) + FloorMod(place, 2) * 2;
        return Cast(DType::kInt16, Read(read.id(), read.type(), i));
      });
  std::vector<Expr> pair;
  for (Indices i = read.operands(); pair.size() < 2; pair.push_back(copy(i)))
    i.back() = step * 2 + std::ssize(pair);
  const auto in_pairs = [&](const Expr& e) { return Substitute(e, step, FloorDiv(step, 2)); };
  FieldProduct halved = product;
  halved.word = in_pairs(product.word);
  return Dot(DotForm::kInt16,
             FieldsAt(halved, in_pairs(product.shift) + FloorMod(step, 2) * 8, 0x10001),
             Word(pair));
}

}  // namespace

std::vector<DotForm> FieldDotForms(const Stage& stage) {
  const std::optional<FieldProduct> product = MatchFieldProduct(stage);
  if (!product) return {};
  std::vector<DotForm> forms = {DotForm::kUnsignedBySignedInTiles, DotForm::kUnsignedBySigned};
  if (stage.extents.back().int_value() % 8 == 0) forms.push_back(DotForm::kUnsignedBySignedInPairs);
  if (product->mask < 0x80) forms.push_back(DotForm::kSigned);
  // Each half sums every other pair of products, and a byte is at most 128 from zero.
  if (product->mask * 128 * (stage.extents.back().int_value() / 2) < 0x8000)
    forms.push_back(DotForm::kIntoHalves);
  forms.push_back(DotForm::kInt16);
  return forms;
}

void ApplyFieldDot(Workload& workload, int stage, DotForm form) {
  Stage sums = workload.stages[stage];
  const std::optional<FieldProduct> product = MatchFieldProduct(sums);
  if (!product) return;
  const Expr sum = sums.values[0][0];
  const auto old_stages = std::ssize(workload.stages);
  WorkloadBuilder builder(std::move(workload));
  const Expr dot = form == DotForm::kInt16 ? DotOf16Bits(*product, Axis(sums.rank), builder)
                                           : DotOfBytes(*product, Axis(sums.rank), form);
  workload = std::move(builder).Finish();
  sums.extents.back() = sums.extents.back().int_value() / RowOf(form).ElementsInWord();
  // Halves are added by the instruction alone, since a carry must not pass between them.
  sums.values = {form == DotForm::kIntoHalves ? AddTerm(sum, dot) : sum + dot};
  SimplifyStage(sums);
  if (form == DotForm::kIntoHalves) {
    Stage joined{.results = sums.results,
                 .extents = {sums.extents.begin(), sums.extents.end() - 1},
                 .rank = sums.rank};
    sums.results = {static_cast<int>(workload.tensors.size())};
    workload.tensors.push_back({.type = DType::kInt32, .shape = joined.extents});
    Indices element;
    for (int axis = 0; axis < sums.rank; ++axis) element.push_back(Axis(axis));
    joined.values = {Dot(DotForm::kInt16,
                         Cast(DType::kUInt32, Read(sums.results[0], DType::kInt32, element)),
                         IntConstant(DType::kUInt32, 0x10001))};
    workload.stages.push_back(std::exchange(sums, std::move(joined)));
  }
  std::vector<Stage>& stages = workload.stages;
  stages[stage] = std::move(sums);
  std::rotate(stages.begin() + stage, stages.begin() + old_stages, stages.end());
}

}  // namespace hone::schedule
