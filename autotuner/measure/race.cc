#include "autotuner/measure/race.h"

#include <array>
#include <cmath>
#include <cstddef>

#include "support/status.h"

namespace hone::autotuner {
namespace {

// The candidate is out if this quantile of all its ratios so far is above the cutoff. Early heats
// look at its better pairs, so that one interruption does not sink a good candidate.
struct Heat {
  Effort effort;
  double quantile;
  double cutoff;
};
constexpr std::array<Heat, 3> kHeats = {{
    {.effort = {.pairs = 2, .seconds = 0.0005}, .quantile = 0, .cutoff = 1.08},
    {.effort = {.pairs = 4, .seconds = 0.003}, .quantile = 0.25, .cutoff = 1.01},
    {.effort = {.pairs = 6, .seconds = 0.008}, .quantile = 0.5, .cutoff = 0.99},
}};

// Most candidates of a late search are ties, which more pairs would rarely turn into wins.
constexpr size_t kPairsOfATie = 6;
constexpr double kTyingRatio = 0.993;

constexpr Effort kFinalLap = {.pairs = 14, .seconds = 0.02};
constexpr int kMaxFinalLaps = 3;
constexpr double kWinningRatio = 0.995;

// A sign test, which assumes nothing about the noise: the candidate must take more pairs than a
// fair coin would, by this many standard deviations.
bool WinsBeyondChance(const PairedTimes& times, double handicap) {
  constexpr double kDeviations = 2.4;
  double lead = 0;
  for (size_t i = 0; i < times.candidate.size(); ++i) {
    lead += handicap * times.candidate[i] < times.incumbent[i] ? 1 : -1;
  }
  return lead >= kDeviations * std::sqrt(static_cast<double>(times.candidate.size()));
}

}  // namespace

absl::StatusOr<RaceResult> Race(Measurer& measurer, const Program& candidate,
                                const Program& incumbent, double handicap) {
  RaceResult result;
  for (const Heat& heat : kHeats) {
    HONE_ASSIGN_OR_RETURN(const PairedTimes times,
                          measurer.Time(candidate, incumbent, heat.effort));
    result.times.Append(times);
    result.ratio = handicap * result.times.RatioQuantile();
    if (handicap * result.times.RatioQuantile(heat.quantile) > heat.cutoff) return result;
    if (result.times.candidate.size() >= kPairsOfATie && result.ratio > kTyingRatio) return result;
  }
  // The heats chose it for looking fast, so their timings flatter it.
  PairedTimes final;
  for (int lap = 0; lap < kMaxFinalLaps && !result.won; ++lap) {
    HONE_ASSIGN_OR_RETURN(const PairedTimes times, measurer.Time(candidate, incumbent, kFinalLap));
    final.Append(times);
    result.ratio = handicap * final.RatioQuantile();
    if (result.ratio > kWinningRatio) break;
    result.won = WinsBeyondChance(final, handicap);
  }
  result.times.Append(final);
  return result;
}

}  // namespace hone::autotuner
