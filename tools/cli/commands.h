// The commands. Each prints its own result.
#pragma once

#include "absl/status/status.h"
#include "tools/cli/options.h"

namespace hone {

absl::Status Execute(const TuneCommand& command);
absl::Status Execute(const BenchCommand& command);
absl::Status Execute(const CompileCommand& command);
absl::Status Execute(const RunCommand& command);
absl::Status Execute(const VerifyCommand& command);
absl::Status Execute(const OptCommand& command);
absl::Status Execute(const QuantizeCommand& command);
absl::Status Execute(const InspectCommand& command);
absl::Status Execute(const DbCommand& command);
absl::Status Execute(const ReportCommand& command);
absl::Status Execute(const DoctorCommand& command);

}  // namespace hone
