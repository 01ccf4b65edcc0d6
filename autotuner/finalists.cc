#include "autotuner/finalists.h"

namespace hone::autotuner {
namespace {

// Its neighbours seldom change a kernel's time by more.
constexpr double kFurthestBehind = 1.15;

schedule::Choices LargeChoices(const schedule::Trace& trace) {
  schedule::Choices choices = schedule::ChoicesOf(trace);
  std::erase_if(choices,
                [](const auto& choice) { return !schedule::ConcernsNeighbours(choice.first); });
  return choices;
}

}  // namespace

void Finalists::Add(const schedule::Trace& trace, double time) {
  Timed& fastest = fastest_.try_emplace(LargeChoices(trace), trace, time).first->second;
  if (time < fastest.time) fastest = {trace, time};
}

std::vector<schedule::Trace> Finalists::RivalsOf(const schedule::Trace& best, double time) const {
  const schedule::Choices own = LargeChoices(best);
  std::multimap<double, const schedule::Trace*> near;
  for (const auto& [choices, timed] : fastest_) {
    if (choices != own && timed.time <= kFurthestBehind * time)
      near.emplace(timed.time, &timed.trace);
  }
  std::vector<schedule::Trace> rivals;
  for (const auto& [rival_time, trace] : near) rivals.push_back(*trace);
  return rivals;
}

}  // namespace hone::autotuner
