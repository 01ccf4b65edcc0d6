// What the command line asks for. Each Execute makes one call of the API, and prints the result.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "api/bench.h"
#include "api/compile.h"
#include "api/quantize.h"
#include "api/run.h"
#include "api/transform.h"
#include "api/tune.h"
#include "api/verify.h"
#include "autotuner/database/inventory.h"
#include "tools/cli/console.h"

namespace hone::cli {

struct CompileCommand : api::CompileOptions {
  bool uses_cache = false;
};

enum class DbAction : uint8_t {
  kList,
  kShow,
  kMerge,
  kExport,
  kImport,
  kPrune,
  kFreeze,
  kTrain,
  kEvaluate
};

struct DbCommand : api::CommonOptions {
  DbAction action = DbAction::kList;
  std::string key;
  std::vector<std::string> files;
  autotuner::PruneOptions pruning;
  bool strict = false;
};

struct InspectCommand : api::CommonOptions {};
struct ReportCommand : api::CommonOptions {};
struct DoctorCommand : api::CommonOptions {};

absl::Status Execute(const api::TuneOptions& command, Form form);
absl::Status Execute(const api::BenchOptions& command, Form form);
absl::Status Execute(const CompileCommand& command, Form form);
absl::Status Execute(const api::RunOptions& command, Form form);
absl::Status Execute(const api::VerifyOptions& command, Form form);
absl::Status Execute(const api::TransformOptions& command, Form form);
absl::Status Execute(const api::QuantizeOptions& command, Form form);
absl::Status Execute(const InspectCommand& command, Form form);
absl::Status Execute(const DbCommand& command, Form form);
absl::Status Execute(const ReportCommand& command, Form form);
absl::Status Execute(const DoctorCommand& command, Form form);

}  // namespace hone::cli
