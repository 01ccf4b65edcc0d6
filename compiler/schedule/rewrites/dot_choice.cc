#include "compiler/schedule/rewrites/dot_choice.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "compiler/schedule/access.h"
#include "compiler/schedule/cpu/tile_registers.h"
#include "compiler/schedule/rewrites/dot.h"
#include "compiler/schedule/rewrites/field_dot.h"
#include "compiler/schedule/rewrites/pack.h"
#include "compiler/target/c_target.h"
#include "compiler/tensor/integer_math.h"

namespace hone::schedule {
namespace {

bool HasInstruction(const Target& target, const DotRow& row) {
  return (target.gpu ? Target{.features = {"gpu"}} : target).HasAny(row.providers);
}

bool MayRound(const Stage& stage, const DotRow& row, const Target& target) {
  if (row.form == DotForm::kFloat16) return target.precision() == Precision::kFloat16;
  const auto fits = [](const Expr& read) { return read.type() == DType::kBFloat16; };
  return !IsFloat(row.sum) || target.precision() == Precision::kBFloat16 ||
         std::ranges::all_of(ReadsOf(stage), fits);
}

// A matrix instruction gains only where it is at least a quarter full in each direction.
bool FillsInstruction(const Stage& stage, const DotRow& row) {
  if (!row.IsMatrix()) return true;
  const std::vector<Expr> factors = Factors(stage);
  const Expr last = Axis(stage.rank - 1);
  if (Contains(factors[0], last) == Contains(factors[1], last)) return false;
  const std::vector<int> rows = ReuseAxes(stage, factors[Contains(factors[0], last) ? 0 : 1]);
  if (rows.empty() || TypicalExtent(stage.extents[rows[0]]) < std::max(row.rows / 4, 2))
    return false;
  const std::optional<int64_t> depth = stage.extents.back().AsInt();
  return !row.HasTiles() ||
         (depth && TypicalExtent(stage.extents[stage.rank - 1]) >= row.words / 4 &&
          WordsInInstruction(row, CeilDivInt(*depth, row.ElementsInWord())) >= row.words / 4);
}

}  // namespace

std::vector<DotForm> DotFormsFor(const Stage& stage, const Target& target) {
  std::vector<DotForm> forms = FieldDotForms(stage);
  const bool has_fields = !forms.empty();
  // Single elements gain only where multiplying 32 bits is slow.
  const bool takes_single =
      !target.gpu && !IsC(target) && target.architecture == Architecture::kAmd64;
  for (const DotRow& row : DotRows()) {
    if (!has_fields && HasInstruction(target, row) && CanUseDot(stage, row.form) &&
        MayRound(stage, row, target) && (takes_single || FillsWords(stage, row.form)))
      forms.push_back(row.form);
  }
  std::erase_if(forms, [&](DotForm form) {
    return !HasInstruction(target, RowOf(form)) || !FillsInstruction(stage, RowOf(form));
  });
  // One form of each kind is enough: the first that changes least.
  const auto kind = [&](DotForm form) {
    const DotRow& row = RowOf(form);
    return std::tuple(!has_fields && !row.TakesBytes(), !row.IsMatrix(),
                      !has_fields && row.KeepsHalves());
  };
  std::ranges::stable_sort(forms, {}, [&](DotForm form) {
    return std::pair(kind(form), has_fields ? 0 : CountConversions(stage, form));
  });
  const auto repeats = std::ranges::unique(forms, {}, kind);
  forms.erase(repeats.begin(), repeats.end());
  return forms;
}

DotForm ChooseDotForm(const std::vector<DotForm>& forms, std::string name, Decider& decider) {
  std::vector<int64_t> options = {0};
  for (const DotForm form : forms) options.push_back(static_cast<int64_t>(form));
  return DotFormNumbered(decider.Decide(std::move(name), options, options[1]));
}

}  // namespace hone::schedule
