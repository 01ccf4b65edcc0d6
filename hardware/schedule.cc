#include "hardware/schedule.h"

#include <algorithm>
#include <utility>

#include "compiler/schedule/trace.h"
#include "support/status.h"

namespace hone::hardware {
namespace {

constexpr int64_t kLongestChain = 16;
constexpr int64_t kWidestUnit = 4096;

}  // namespace

UnitSchedule SerialSchedule(const Unit& unit) { return {Shape(unit.stage.extents.size(), 1)}; }

std::vector<Shape> UnrollOptions(const Unit& unit, int64_t widest) {
  const Shape extents = unit.Extents();
  std::vector<Shape> options = {SerialSchedule(unit).unroll};
  if (!unit.stage.IsReduction()) return options;
  // Taps change the order of a reduction.
  const int end = MatchSimpleReduction(unit.stage) ? unit.stage.axis_count() : unit.stage.rank;
  for (int axis = std::max(unit.stage.rank - 1, 0); axis < end; ++axis) {
    for (Shape option : std::vector(options)) {
      const int64_t most =
          std::min(extents[axis], std::min(widest, kWidestUnit) / ElementCount(option));
      for (option[axis] = 2; option[axis] <= most; ++option[axis]) {
        if (extents[axis] % option[axis] == 0) options.push_back(option);
      }
    }
  }
  // The lanes' results leave one by one, while the next ones are worked out.
  std::erase_if(options, [&](const Shape& option) {
    return unit.Iterations() / ElementCount(option) < unit.Elements();
  });
  return options;
}

std::string ToString(const Schedule& schedule) {
  schedule::Trace trace = {.steps = {{"block_ram", {schedule.luts_for_block}}}};
  for (const UnitSchedule& unit : schedule.units) {
    Shape arguments = {unit.chain, unit.banks, unit.pairs ? 1 : 0};
    arguments.insert(arguments.end(), unit.unroll.begin(), unit.unroll.end());
    trace.steps.push_back({"unit", std::move(arguments)});
  }
  return ToString(trace);
}

absl::StatusOr<Schedule> ParseSchedule(std::string_view text, const Dataflow& dataflow) {
  HONE_ASSIGN_OR_RETURN(const schedule::Trace trace, schedule::ParseTrace(text));
  if (trace.steps.size() != dataflow.units.size() + 1 || trace.steps[0].primitive != "block_ram" ||
      trace.steps[0].arguments.size() != 1)
    return InvalidError("it is not a schedule of this design");
  Schedule parsed = {.luts_for_block = trace.steps[0].arguments[0]};
  for (const Unit& unit : dataflow.units) {
    const auto& [primitive, arguments] = trace.steps[parsed.units.size() + 1];
    const std::vector<Shape> options = UnrollOptions(unit, kWidestUnit);
    if (primitive != "unit" || arguments.size() < 3 || arguments[0] < 1 ||
        arguments[0] > kLongestChain || arguments[1] < 1 ||
        std::ranges::count(options, Shape(arguments.begin() + 3, arguments.end())) == 0)
      return InvalidError("it does not suit unit ", parsed.units.size());
    parsed.units.push_back({Shape(arguments.begin() + 3, arguments.end()), arguments[1],
                            arguments[0], arguments[2] != 0});
  }
  return parsed;
}

}  // namespace hone::hardware
