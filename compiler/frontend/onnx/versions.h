// Ranks are fixed when compiling. Where one depends on the run, the rest of the graph is written
// once for each.
#pragma once

#include "absl/functional/function_ref.h"
#include "compiler/frontend/faults.h"
#include "compiler/frontend/onnx/node_writer.h"

namespace hone::frontend {

// Gives the graph's outputs, given the truth of the condition. It adds its faults to the Faults.
using VersionWriter = absl::FunctionRef<absl::StatusOr<Values>(bool truth)>;

// A version whose shapes do not fit is left out, and a run that needs it fails. So is one whose
// outputs have other ranks than the other version's and than the graph declares.
absl::StatusOr<Values> WriteVersions(NodeWriter& node, const OnnxGraph& graph,
                                     const TypedValue& condition, Faults& faults,
                                     VersionWriter write_rest);

// For an If that has just added faults. If they are only that one branch does not suit the sizes,
// this writes the other, and a run that takes the first fails.
absl::StatusOr<Values> WriteFeasibleBranch(NodeWriter& node, Faults& faults);

}  // namespace hone::frontend
