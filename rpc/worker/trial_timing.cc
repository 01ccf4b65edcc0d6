#include "rpc/worker/trial_timing.h"

#include <algorithm>
#include <chrono>

#include "support/status.h"

namespace hone::rpc {
namespace {

using Clock = std::chrono::steady_clock;

// More would add little but the size of the records.
constexpr int kEnoughPairs = 64;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

}  // namespace

absl::Status TimeInAlternation(const trial::Effort& effort,
                               absl::FunctionRef<absl::StatusOr<double>(bool candidate)> time,
                               trial::Response& response) {
  const Clock::time_point start = Clock::now();
  for (int pair = 0;
       pair < effort.pairs() || (pair < kEnoughPairs && SecondsSince(start) < effort.seconds());
       ++pair) {
    for (const bool candidate : {pair % 2 == 0, pair % 2 != 0}) {
      HONE_ASSIGN_OR_RETURN(const double seconds, time(candidate));
      candidate ? response.add_candidate_seconds(seconds) : response.add_incumbent_seconds(seconds);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<double> TimeCall(absl::FunctionRef<absl::Status()> call) {
  const Clock::time_point start = Clock::now();
  HONE_RETURN_IF_ERROR(call());
  return std::max(SecondsSince(start), 1e-9);  // Times are divided by one another.
}

}  // namespace hone::rpc
