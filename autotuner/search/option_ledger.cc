#include "autotuner/search/option_ledger.h"

#include <algorithm>
#include <cmath>

#include "compiler/schedule/space.h"

namespace hone::autotuner {
namespace {

constexpr double kHopeOfTheNew = -0.02;
// The best of many ratios flatters an option.
constexpr double kDoubtOfEachTrial = 0.004;

}  // namespace

void OptionLedger::Add(const schedule::Trace& tried, const schedule::Trace& incumbent,
                       double ratio) {
  const schedule::Choices old = schedule::ChoicesOf(incumbent);
  const std::scoped_lock lock(mutex_);
  for (const schedule::Decision& decision : tried.decisions) {
    const auto before = old.find(decision.name);
    if (before == old.end() || before->second == decision.value) continue;
    Account& account = accounts_[{decision.name, decision.value}];
    account.best = account.trials++ == 0 ? ratio : std::min(account.best, ratio);
  }
}

double OptionLedger::Hope(const std::string& decision, int64_t option) const {
  const std::scoped_lock lock(mutex_);
  const auto found = accounts_.find({decision, option});
  if (found == accounts_.end()) return kHopeOfTheNew;
  const auto [best, trials] = found->second;
  return std::log(best) + kHopeOfTheNew / trials + kDoubtOfEachTrial * trials;
}

}  // namespace hone::autotuner
