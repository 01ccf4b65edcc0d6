// Where the rules get their decisions from.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "compiler/schedule/space.h"
#include "compiler/schedule/trace.h"
#include "support/random.h"

namespace hone::schedule {

class Decider {
 public:
  Decider(const Choices& choices, Random* random) : choices_(choices), random_(random) {}

  // One of `options`, which may come in any order and repeat.
  int64_t Decide(std::string name, std::vector<int64_t> options, int64_t guess) {
    std::ranges::sort(options);
    options.erase(std::ranges::unique(options).begin(), options.end());
    if (options.size() == 1) return options[0];
    if (const auto chosen = choices_.find(name); chosen != choices_.end()) {
      guess = std::clamp(chosen->second, options.front(), options.back());
    } else if (random_ != nullptr) {
      guess = random_->Pick(options);
    }
    const int64_t value =
        std::ranges::min(options, {}, [&](int64_t option) { return std::abs(option - guess); });
    decisions_.push_back({std::move(name), value, std::move(options)});
    return value;
  }

  bool DecideWhether(std::string name, bool guess) {
    return Decide(std::move(name), {0, 1}, guess ? 1 : 0) == 1;
  }

  std::vector<Decision> TakeDecisions() { return std::move(decisions_); }

 private:
  const Choices& choices_;
  Random* random_;
  std::vector<Decision> decisions_;
};

}  // namespace hone::schedule
