#include <optional>
#include <string>

#include "support/testing.h"
#include "support/units.h"
#include "tools/cli/progress.h"

namespace hone::cli {
namespace {

using ::absl_testing::IsOkAndHolds;

TEST(UnitsTest, ReadsTimesAsPeopleTypeThem) {
  EXPECT_THAT(ParseSeconds("90s"), IsOkAndHolds(90));
  EXPECT_THAT(ParseSeconds("3m"), IsOkAndHolds(180));
  EXPECT_THAT(ParseSeconds(" 1H 30m"), IsOkAndHolds(5400));
  EXPECT_THAT(ParseSeconds("2.5"), IsOkAndHolds(2.5));
  for (const char* text : {"", "0", "-3m", "m", "3 days", "inf", "nan", "99999999999999999999h"}) {
    EXPECT_FALSE(ParseSeconds(text).ok()) << text;
  }
}

TEST(UnitsTest, WritesDurations) {
  EXPECT_EQ(FormatDuration(-1), "0s");
  EXPECT_EQ(FormatDuration(59.6), "1m00s");
  EXPECT_EQ(FormatDuration(3725), "1h02m");
}

autotuner::TuneProgress Searching(double elapsed_seconds) {
  return {.phase = autotuner::TunePhase::kSearching,
          .elapsed_seconds = elapsed_seconds,
          .trials = 40,
          .failed_trials = 2,
          .untuned_estimate_seconds = 0.012,
          .tuned_estimate_seconds = 0.009};
}

TEST(ProgressDisplayTest, ALogGetsOccasionalPlainLines) {
  ProgressDisplay display(180, std::nullopt, std::nullopt);
  EXPECT_EQ(display.Update(Searching(5)),
            "2m55s left | 40 trials, 2 failed | estimated 9.00 ms, from 12.00 ms\n");
  EXPECT_EQ(display.Update(Searching(14)), "");
  EXPECT_NE(display.Update(Searching(15)), "");
  EXPECT_NE(display.Update({.phase = autotuner::TunePhase::kComparing, .elapsed_seconds = 16}), "");
  EXPECT_EQ(display.Finish(), "");
}

TEST(ProgressDisplayTest, ATerminalGetsOneLineThatFits) {
  ProgressDisplay display(std::nullopt, 100, 28);
  EXPECT_EQ(display.Update(Searching(5)), "\r\x1b[K5s spent | 40 of 100 trials");
  EXPECT_EQ(display.Update(Searching(6)), "\r\x1b[K6s spent | 40 of 100 trials");
  EXPECT_EQ(display.Finish(), "\r\x1b[K");
}

}  // namespace
}  // namespace hone::cli
