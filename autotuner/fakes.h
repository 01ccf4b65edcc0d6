// A small space with a known optimum, and a machine that measures it, for tests.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "autotuner/measure/measurer.h"
#include "autotuner/search/search_space.h"
#include "support/random.h"
#include "support/status.h"

namespace hone::autotuner {

// A grid. The first guess is its corner at 0, and the estimate knows nothing of what is fast.
class FakeSpace final : public SearchSpace {
 public:
  FakeSpace(int decisions, int options, std::string first_name = "s0.d0")
      : decisions_(decisions), options_(options), first_name_(std::move(first_name)) {}

  schedule::Trace Corner() const { return *Derive({}, nullptr); }
  absl::StatusOr<std::vector<schedule::Trace>> Guesses() const override {
    return std::vector{Corner()};
  }

  absl::StatusOr<schedule::Trace> Derive(const schedule::Choices& choices,
                                         Random* random) const override {
    schedule::Trace trace;
    for (int i = 0; i < decisions_; ++i) {
      schedule::Decision& decision = trace.decisions.emplace_back();
      decision.name = i == 0 ? first_name_ : absl::StrCat("s0.d", i);
      for (int option = 0; option < options_; ++option) decision.options.push_back(option);
      if (const auto chosen = choices.find(decision.name); chosen != choices.end()) {
        decision.value = std::clamp<int64_t>(chosen->second, 0, options_ - 1);
      } else if (random != nullptr) {
        decision.value = random->Below(options_);
      }
      trace.steps.push_back({"unroll", {i, decision.value}});
    }
    return trace;
  }

  absl::StatusOr<loop::Cost> Estimate(const schedule::Trace& trace) const override {
    if (std::ssize(trace.steps) != decisions_) return InvalidError("does not replay");
    loop::Cost cost = {.seconds = 1e-3, .features = std::vector<float>(16)};
    for (int i = 0; i < decisions_; ++i) {
      cost.features[i] = static_cast<float>(trace.steps[i].arguments[1]);
    }
    return cost;
  }

  absl::StatusOr<schedule::Trace> KeepRowsOnCores(const schedule::Trace& trace) const override {
    return keeping_rows.value_or(trace);
  }

  std::optional<schedule::Trace> keeping_rows;

 private:
  int decisions_;
  int options_;
  std::string first_name_;
};

// 1 where decision i is 1 + i % 3, and 15% more for each option away from there.
inline double TrueTime(const schedule::Trace& trace) {
  double time = 1;
  for (const schedule::Step& step : trace.steps) {
    time *= std::pow(1.15, std::abs(step.arguments[1] - (1 + step.arguments[0] % 3)));
  }
  return time;
}

struct FakeMachine {
  using Fault = std::function<absl::Status(const schedule::Trace&)>;
  static absl::Status NoFault(const schedule::Trace& /*trace*/) { return absl::OkStatus(); }

  double now = 0;    // Timing and checking advance it.
  double noise = 0;  // Each call's time is off by up to this share.
  Random random{1};
  int pairs = 0;
  std::function<double(const schedule::Trace&)> time = TrueTime;
  Fault on_build = NoFault;
  Fault on_time = NoFault;
  Fault on_check = NoFault;
};

class FakeMeasurer final : public Measurer {
 public:
  explicit FakeMeasurer(FakeMachine& machine, double unit = 1e-3)
      : machine_(machine), unit_(unit) {}

  absl::StatusOr<Program> Build(const schedule::Trace& trace) const override {
    HONE_RETURN_IF_ERROR(machine_.on_build(trace));
    return Program{.trace = trace, .code = ""};
  }

  absl::StatusOr<PairedTimes> Time(const Program& candidate, const Program& incumbent,
                                   const Effort& effort) override {
    HONE_RETURN_IF_ERROR(machine_.on_time(candidate.trace));
    PairedTimes times;
    for (int i = 0; i < effort.pairs; ++i, ++machine_.pairs) {
      times.candidate.push_back(Call(candidate));
      times.incumbent.push_back(Call(incumbent));
    }
    machine_.now += 0.02;
    return times;
  }

  absl::Status Check(const Program& program) override {
    machine_.now += 0.02;
    return machine_.on_check(program.trace);
  }

 private:
  double Call(const Program& program) {
    return unit_ * machine_.time(program.trace) *
           (1 + machine_.random.Uniform(-machine_.noise, machine_.noise));
  }

  FakeMachine& machine_;
  double unit_;
};

}  // namespace hone::autotuner
