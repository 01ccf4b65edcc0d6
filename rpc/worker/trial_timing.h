#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "rpc/worker/trial.pb.h"

namespace hone::rpc {

// Adds pairs of times to `response`, each side going first in every other pair. `time` makes one
// call of the candidate or of the incumbent, and returns its seconds.
absl::Status TimeInAlternation(const trial::Effort& effort,
                               absl::FunctionRef<absl::StatusOr<double>(bool candidate)> time,
                               trial::Response& response);

// The seconds that `call` takes.
absl::StatusOr<double> TimeCall(absl::FunctionRef<absl::Status()> call);

}  // namespace hone::rpc
