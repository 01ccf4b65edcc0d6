// Builds, times and checks the schedules of one workload.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "compiler/schedule/trace.h"

namespace hone::autotuner {

struct Program {
  schedule::Trace trace;
  std::string code;  // Whatever its measurer needs in order to run it.
};

// Timing goes on until both minimums are met.
struct Effort {
  int pairs = 1;
  double seconds = 0;
};

// Seconds of calls made in alternation: as many of each, and all positive.
struct PairedTimes {
  std::vector<double> candidate;
  std::vector<double> incumbent;

  void Append(const PairedTimes& more);
  // Of the pairs' ratios of candidate to incumbent. 0.5 gives the median.
  double RatioQuantile(double quantile = 0.5) const;
};

// Interpolates between neighbours. `values` is not empty.
double Quantile(std::vector<double> values, double quantile = 0.5);

// A status says who is at fault:
//   Aborted, DeadlineExceeded, DataLoss      the candidate crashed, hung or gave a wrong answer;
//   Internal, InvalidArgument, Unimplemented it did not compile or load;
//   Unavailable, ResourceExhausted           no schedule of this workload can be measured;
//   any other                                nothing more can be measured.
class Measurer {
 public:
  virtual ~Measurer() = default;

  // Thread-safe, unlike the others.
  virtual absl::StatusOr<Program> Build(const schedule::Trace& trace) const = 0;
  virtual absl::StatusOr<PairedTimes> Time(const Program& candidate, const Program& incumbent,
                                           const Effort& effort) = 0;
  // Compares its outputs with those of the workload's definition.
  virtual absl::Status Check(const Program& program) = 0;
};

}  // namespace hone::autotuner
