#include "compiler/passes/kernel_graph.h"

#include <array>
#include <cstddef>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace hone::passes {
namespace {

void AppendLocation(std::string* text, const Location& location) {
  constexpr std::array kPrefixes = {"in", "out", "c", "t", "slot", "report"};  // By StorageKind.
  absl::StrAppend(text, kPrefixes[static_cast<size_t>(location.kind)], location.index);
  if (location.byte_offset != 0) absl::StrAppend(text, "+", ToString(Expr(location.byte_offset)));
}

}  // namespace

std::string ToString(const KernelGraph& graph) {
  std::string text;
  for (const WorkloadCall& call : graph.calls) {
    absl::StrAppend(&text, absl::StrJoin(call.outputs, ", ", AppendLocation), " = workload",
                    call.workload, "(", absl::StrJoin(call.inputs, ", ", AppendLocation), ")  // ",
                    call.description, "\n");
  }
  return text;
}

}  // namespace hone::passes
