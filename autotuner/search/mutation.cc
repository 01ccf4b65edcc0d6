#include "autotuner/search/mutation.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>

namespace hone::autotuner {
namespace {

std::vector<int64_t> AdjacentOptions(const schedule::Decision& decision) {
  const auto current = std::ranges::find(decision.options, decision.value);
  std::vector<int64_t> adjacent;
  if (current == decision.options.end()) return adjacent;
  if (current != decision.options.begin()) adjacent.push_back(*std::prev(current));
  if (std::next(current) != decision.options.end()) adjacent.push_back(*std::next(current));
  return adjacent;
}

int64_t OtherOption(const schedule::Decision& decision, Random& random) {
  if (random.Chance(0.7)) return random.Pick(AdjacentOptions(decision));
  std::vector<int64_t> others = decision.options;
  others.erase(std::ranges::find(others, decision.value));
  return random.Pick(others);
}

}  // namespace

std::string StepsKey(const schedule::Trace& trace) {
  return ToString(schedule::Trace{.decisions = {}, .steps = trace.steps});
}

schedule::Choices Mutate(const schedule::Trace& trace, Random& random) {
  schedule::Choices choices = schedule::ChoicesOf(trace);
  std::vector<size_t> open;
  for (size_t i = 0; i < trace.decisions.size(); ++i) {
    if (!AdjacentOptions(trace.decisions[i]).empty()) open.push_back(i);
  }
  if (open.empty()) return choices;
  size_t last = 0;
  for (int changes = 0; changes == 0 || (changes < 3 && random.Chance(0.45)); ++changes) {
    const size_t position = random.Pick(open);
    const schedule::Decision& decision = trace.decisions[position];
    choices[decision.name] = OtherOption(decision, random);
    last = std::max(last, position);
  }
  // Later decisions were fitted to the old values. After another algorithm or tile, the rules' own
  // guesses may suit better.
  if (random.Chance(0.15)) {
    for (size_t i = last + 1; i < trace.decisions.size(); ++i) {
      choices.erase(trace.decisions[i].name);
    }
  }
  return choices;
}

std::vector<schedule::Choices> Neighbours(const schedule::Trace& trace) {
  const schedule::Choices current = schedule::ChoicesOf(trace);
  std::vector<schedule::Choices> neighbours;
  for (const schedule::Decision& decision : trace.decisions) {
    for (const int64_t option : AdjacentOptions(decision)) {
      neighbours.emplace_back(current)[decision.name] = option;
    }
  }
  return neighbours;
}

bool Resembles(const schedule::Choices& choices, const schedule::Trace& trace) {
  const auto named = std::ranges::count_if(
      trace.decisions,
      [&](const schedule::Decision& decision) { return choices.contains(decision.name); });
  return 2 * named > std::ssize(trace.decisions);
}

}  // namespace hone::autotuner
