// `compile` and `tune` for --target verilog, whose results are no library's.
#pragma once

#include "absl/status/statusor.h"
#include "api/compile.h"
#include "api/tune.h"
#include "support/description.h"

namespace hone::api {

absl::StatusOr<Description> CompileToVerilog(const CompileOptions& options);

struct TunedVerilog {
  Description description;
  bool is_stopped = false;
};
absl::StatusOr<TunedVerilog> TuneVerilog(const TuneOptions& options);

}  // namespace hone::api
