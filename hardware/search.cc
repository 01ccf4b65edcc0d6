#include "hardware/search.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "support/status.h"

namespace hone::hardware {

Search::Search(const Dataflow& dataflow, const Resources& budget)
    : dataflow_(dataflow),
      budget_(budget),
      even_exchange_(static_cast<int64_t>(budget.lut / std::max(budget.bram, 1.0))) {
  constexpr int64_t kWidestWithoutMultipliers = 64;
  std::set<int64_t> intervals;
  int64_t shortest = 1;
  for (const Unit& unit : dataflow.units) {
    int64_t fewest = unit.Iterations();
    for (const Shape& unroll : options_.emplace_back(UnrollOptions(
             unit, std::max(2 * static_cast<int64_t>(budget.dsp), kWidestWithoutMultipliers)))) {
      intervals.insert(unit.Iterations() / ElementCount(unroll));
      fewest = std::min(fewest, unit.Iterations() / ElementCount(unroll));
    }
    shortest = std::max(shortest, fewest);
  }
  intervals_.assign(intervals.lower_bound(shortest), intervals.end());
}

double Search::ShareOfBudget(int unit, const UnitSchedule& schedule) {
  const auto [found, is_new] = shares_.try_emplace({unit, schedule});
  if (!is_new) return found->second;
  Circuit circuit = BuildCircuit(dataflow_, unit, schedule);
  // Its true size depends on the other units.
  for (Window& window : circuit.windows)
    window.words += 2 * (window.high - window.low) / window.banks;
  const auto [dsp, bram, lut] = Estimate(circuit, even_exchange_);
  return found->second =
             dsp / (budget_.dsp + 1) + bram / (budget_.bram + 1) + lut / (budget_.lut + 1);
}

UnitSchedule Search::CheapestFor(int unit, int64_t interval) {
  const int64_t iterations = dataflow_.units[unit].Iterations();
  int64_t narrowest = INT64_MAX;
  for (const Shape& unroll : options_[unit]) {
    if (iterations / ElementCount(unroll) <= interval)
      narrowest = std::min(narrowest, ElementCount(unroll));
  }
  UnitSchedule best = SerialSchedule(dataflow_.units[unit]);
  double least = INFINITY;
  for (const Shape& unroll : options_[unit]) {
    // A wider one may be cheaper, where its lanes come in pairs.
    const int64_t width = ElementCount(unroll);
    if (width < narrowest || width >= 2 * narrowest) continue;
    std::set<int64_t> banks(unroll.begin(), unroll.end());
    banks.insert(width);
    for (const int64_t count : banks) {
      for (const bool pairs : {false, true}) {
        const UnitSchedule schedule = {.unroll = unroll, .banks = count, .pairs = pairs};
        if (pairs && width == 1) continue;
        if (const double share = ShareOfBudget(unit, schedule); share < least) {
          least = share;
          best = schedule;
        }
      }
    }
  }
  return best;
}

std::optional<Design> Search::Fit(int64_t interval, const Resources& allowance) {
  Schedule schedule;
  for (int unit = 0; unit < std::ssize(dataflow_.units); ++unit)
    schedule.units.push_back(CheapestFor(unit, interval));
  for (const int64_t exchange : {even_exchange_, even_exchange_ * 2, even_exchange_ / 2,
                                 even_exchange_ * 4, even_exchange_ / 8, int64_t{INT32_MAX}}) {
    schedule.luts_for_block = exchange;
    Design design = BuildDesign(dataflow_, schedule);
    if (design.estimate.Fits(allowance)) return design;
    if (design.estimate.dsp > allowance.dsp) break;
  }
  return std::nullopt;
}

std::optional<Design> Search::Fastest(const Resources& allowance) {
  std::optional<Design> best;
  for (size_t low = 0, high = intervals_.size(); low < high;) {
    const size_t middle = (low + high) / 2;
    if (std::optional<Design> design = Fit(intervals_[middle], allowance)) {
      best = std::move(design);
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return best;
}

Design Search::Smallest() {
  Schedule schedule = {.luts_for_block = even_exchange_};
  for (const Unit& unit : dataflow_.units) schedule.units.push_back(SerialSchedule(unit));
  return BuildDesign(dataflow_, std::move(schedule));
}

absl::Status Search::RefuseBudget(const Resources& least) const {
  return InvalidError("no design fits in ", ToString(budget_), ": the smallest takes about ",
                      ToString(least), "; raise --budget, or use a smaller model");
}

}  // namespace hone::hardware
