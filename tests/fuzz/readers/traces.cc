#include "absl/log/check.h"
#include "compiler/loop/verify.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/trace.h"
#include "compiler/tensor/parse_workload.h"
#include "tests/fuzz/readers/readers.h"

namespace hone {

void FuzzTrace(std::string_view text) {
  const std::string_view definition = text.substr(0, text.find("hone-trace"));
  const absl::StatusOr<Workload> workload = ParseWorkload(definition);
  const absl::StatusOr<schedule::Trace> trace =
      schedule::ParseTrace(text.substr(definition.size()));
  if (!workload.ok() || !trace.ok()) return;
  const absl::StatusOr<schedule::LoweredWorkload> lowered = schedule::Lower(*workload, *trace);
  if (lowered.ok()) CHECK_OK(Verify(lowered->kernel));
}

}  // namespace hone
