#include <algorithm>
#include <map>
#include <numeric>

#include "compiler/tensor/simplify.h"
#include "hardware/circuit/circuit.h"

namespace hone::hardware {
namespace {

// The coefficients of as many outer axes as all reads share, and as keep the base from falling.
Shape SharedSlopes(const std::vector<LinearForm>& reads, const Unit& unit) {
  const Shape extents = unit.Extents();
  Shape slopes;
  Shape slack;  // How much each axis's step exceeds what the later ones add.
  for (int axis = 0; axis < unit.stage.rank; ++axis) {
    const int64_t slope = reads[0].CoefficientOf(Axis(axis));
    for (int64_t& rest : slack) rest -= slope * (extents[axis] - 1);
    if (slope < 0 ||
        std::ranges::any_of(
            slack, [](int64_t rest) { return rest < 0; }) ||
        std::ranges::any_of(
            reads, [&](const LinearForm& read) { return read.CoefficientOf(Axis(axis)) != slope; }))
      break;
    slopes.push_back(slope);
    slack.push_back(slope);
  }
  slopes.resize(extents.size());
  return slopes;
}

// A word serves several lanes or taps only if each always finds its element in the same bank.
int64_t AlignedBanks(const std::vector<LinearForm>& reads, const Unit& unit,
                     const UnitSchedule& schedule) {
  const Shape extents = unit.Extents();
  int64_t banks = schedule.banks;
  for (const LinearForm& read : reads) {
    for (const auto& [atom, coefficient] : read.terms) {
      if (!atom.Is(ExprKind::kAxis)) return 1;
      const int64_t unroll = schedule.unroll[atom.id()];
      if (unroll < extents[atom.id()]) banks = std::gcd(banks, coefficient * unroll);
    }
  }
  return banks;
}

}  // namespace

std::vector<Window> FindWindows(const Dataflow& dataflow, const Unit& unit,
                                const UnitSchedule& schedule) {
  std::map<int, std::vector<LinearForm>> reads_by_source;
  for (const Expr& read : ReadsOf(unit.stage)) {
    if (!Dataflow::ReadsConstant(read))
      reads_by_source[read.id()].push_back(LinearForm::Of(read[0]));
  }
  const Simplifier simplifier(unit.stage);
  const Shape extents = unit.Extents();
  std::vector<Window> windows;
  for (const auto& [source, reads] : reads_by_source) {
    const int64_t elements = dataflow.units[source].Elements();
    Window window = {.source = source,
                     .elements = elements,
                     .element_bits = dataflow.units[source].range.Bits(),
                     .banks = std::gcd(elements, AlignedBanks(reads, unit, schedule)),
                     .slopes = SharedSlopes(reads, unit),
                     .low = elements,
                     .high = -Bounds::kNone};
    int64_t last_base = 0;
    for (size_t axis = 0; axis < extents.size(); ++axis)
      last_base += window.slopes[axis] * (extents[axis] - 1);
    for (LinearForm rest : reads) {
      for (int axis = 0; axis < unit.stage.rank; ++axis) rest.Add(Axis(axis), -window.slopes[axis]);
      const Bounds bounds = simplifier.BoundsOf(rest.ToExpr());
      window.low = std::min(window.low, std::max(bounds.low, -last_base));
      window.high = std::max(window.high, std::min(bounds.high, elements));
    }
    for (size_t axis = 0; axis < extents.size(); ++axis) {
      window.high += window.slopes[axis] * (schedule.unroll[axis] - 1);
      window.slopes[axis] *= schedule.unroll[axis];
    }
    windows.push_back(std::move(window));
  }
  return windows;
}

}  // namespace hone::hardware
