#include "hardware/dataflow.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "compiler/tensor/simplify.h"

namespace hone::hardware {
namespace {

// For how many of the stage's iterations a condition on the axes alone holds.
int64_t CountWhere(const Expr& condition, const Stage& stage, int64_t iterations) {
  const Expr simple = Simplifier(stage).Simplify(condition);
  int axis = stage.axis_count();
  Visit(simple, [&](const Expr& node) {
    if (node.Is(ExprKind::kAxis)) axis = std::min(axis, node.id());
  });
  if (axis == stage.axis_count()) return simple.AsInt() == 1 ? iterations : 0;
  const int64_t extent = stage.extents[axis].int_value();
  int64_t count = 0;
  for (int64_t i = 0; i < extent; ++i)
    count += CountWhere(Substitute(simple, Axis(axis), i), stage, iterations / extent);
  return count;
}

}  // namespace

Shape Unit::Extents() const {
  Shape extents;
  for (const Expr& extent : stage.extents) extents.push_back(extent.int_value());
  return extents;
}

int64_t Unit::Elements() const {
  const Shape extents = Extents();
  return ElementCount(std::span(extents).first(stage.rank));
}

std::vector<int> Dataflow::UnitsOf(Unit::Kind kind) const {
  std::vector<int> found;
  for (int unit = 0; unit < std::ssize(units); ++unit) {
    if (units[unit].kind == kind) found.push_back(unit);
  }
  return found;
}

std::string ToString(const Dataflow& dataflow) {
  std::string text = "hone-dataflow 1\n";
  for (const Unit& unit : dataflow.units) {
    absl::StrAppend(&text, DTypeName(unit.type), " ", ToString(unit.stage.extents), " rank ",
                    unit.stage.rank, " result ", unit.result, " from ",
                    ToString(unit.stage.initial), " = ", ToString(unit.stage.values), "\n");
  }
  return text;
}

int64_t CountMultiplyAdds(const Dataflow& dataflow) {
  const auto reads = [](const Expr& expr) {
    return Contains(expr, [](const Expr& node) { return node.Is(ExprKind::kRead); });
  };
  int64_t count = 0;
  for (const Unit& unit : dataflow.units) {
    const std::optional<SimpleReduction> sum = MatchSimpleReduction(unit.stage);
    if (!sum || sum->combine != ExprKind::kAdd || !Contains(sum->term, [&](const Expr& node) {
          return node.Is(ExprKind::kMul) && reads(node[0]) && reads(node[1]);
        }))
      continue;
    Expr is_inside = BoolConstant(true);
    Visit(sum->term, [&](const Expr& node) {
      if (node.Is(ExprKind::kSelect) && !reads(node[0]) && !reads(node[2]))
        is_inside = And(is_inside, node[0]);
    });
    count += CountWhere(is_inside, unit.stage, unit.Iterations());
  }
  return count;
}

}  // namespace hone::hardware
