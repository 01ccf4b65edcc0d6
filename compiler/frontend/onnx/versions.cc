#include "compiler/frontend/onnx/versions.h"

#include <algorithm>
#include <optional>
#include <string>

#include "compiler/frontend/formulas/control_writer.h"

namespace hone::frontend {
namespace {

bool HaveDeclaredRanks(const Values& outputs, const OnnxGraph& graph) {
  return std::ranges::equal(outputs, graph.output_ranks, [](const TypedValue& x, auto rank) {
    return x.type.IsTensor() && x.rank() == rank;
  });
}

// The outputs, but the run fails unless the condition has this truth.
absl::StatusOr<Values> Provided(NodeWriter& node, Values outputs, const TypedValue& condition,
                                bool truth, const std::string& complaint) {
  const Term holds = truth ? node.Of(condition) : ~node.Of(condition);
  for (TypedValue& output : outputs) {
    if (!output.type.IsTensor()) return RankVaries();
    HONE_ASSIGN_OR_RETURN(output,
                          node.Of(output).With(Op::kCheckAll, holds, {{"what", complaint}}));
  }
  return outputs;
}

}  // namespace

absl::StatusOr<Values> WriteFeasibleBranch(NodeWriter& node, Faults& faults) {
  const Faults first = faults;
  const std::optional<Sizes> known = node.known().ElementsOf(node.input(0).id);
  if (!first.Unsupported().empty() || (known && known->IsFixed())) return Faults::Reported();
  const std::string complaint =
      absl::StrCat("the branch that it takes cannot run: ", first.Report().message());
  const Mark mark(node);
  for (const bool truth : {true, false}) {
    const auto* branch = node.Find<OnnxSubgraph>(truth ? "then_branch" : "else_branch");
    faults = {};
    absl::StatusOr<Values> outputs = node.WriteGraph(**branch, {});
    if (outputs.ok()) outputs = Provided(node, *outputs, node.input(0), truth, complaint);
    if (outputs.ok() && faults.empty() && std::ssize(*outputs) == node.output_count())
      return outputs;
    mark.Rewind(node);
  }
  faults = first;
  return Faults::Reported();
}

absl::StatusOr<Values> WriteVersions(NodeWriter& node, const OnnxGraph& graph,
                                     const TypedValue& condition, Faults& faults,
                                     VersionWriter write_rest) {
  if (!faults.empty()) return write_rest(true);  // Only to find the other faults.
  const Mark mark(node);
  const auto start_again = [&] {
    mark.Rewind(node);
    faults = {};
  };
  const auto write_only = [&](bool truth) -> absl::StatusOr<Values> {
    start_again();
    HONE_ASSIGN_OR_RETURN(const Values outputs, write_rest(truth));
    return Provided(node, outputs, condition, truth,
                    "these inputs give it a rank that the rest of the model cannot take");
  };
  const auto is_unsupported = [&] { return !faults.Unsupported().empty(); };

  // Exporters write "if the size is 1, squeeze it", where only that version makes sense.
  absl::StatusOr<Values> if_false = write_rest(false);
  if (is_unsupported()) return if_false;
  if (!if_false.ok() || !faults.empty()) return write_only(true);
  start_again();
  absl::StatusOr<Values> both =
      WriteIf(node, condition, [&] { return write_rest(true); }, [&] { return write_rest(false); });
  if (is_unsupported() || (both.ok() && faults.empty())) return both;
  if (!faults.empty()) return write_only(false);
  if (both.status() != RankVaries()) return both;
  if (HaveDeclaredRanks(*if_false, graph)) return write_only(false);
  absl::StatusOr<Values> if_true = write_only(true);
  return if_true.ok() && !HaveDeclaredRanks(*if_true, graph) ? RankVaries() : if_true;
}

}  // namespace hone::frontend
