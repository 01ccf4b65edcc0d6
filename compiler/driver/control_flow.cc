#include "compiler/driver/control_flow.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "compiler/language/bytecode.h"
#include "compiler/passes/assign_symbols.h"
#include "support/status.h"

namespace hone {
namespace {

void AppendSegment(KernelGraph part, SymbolTable symbols,
                   std::map<std::string, int>& workload_of_key, KernelGraph& whole) {
  ControlFlow::Segment& segment =
      whole.control->segments.emplace_back(part.calls.size(), part.inputs.size());
  segment.symbols = std::move(symbols);
  for (const Port& output : part.outputs) segment.outputs.push_back({output.type, output.shape});
  const auto relocate = [&](Location& location) {
    if (location.kind == StorageKind::kConstant) location.index += std::ssize(whole.constants);
    if (location.kind == StorageKind::kIntermediate)
      location.index += std::ssize(whole.intermediate_bytes);
    if (location.kind == StorageKind::kOutput) location.index += std::ssize(part.inputs);
    if (location.kind <= StorageKind::kOutput) location.kind = StorageKind::kSlot;
  };
  for (WorkloadCall& call : part.calls) {
    const Workload& workload = part.workloads[call.workload];
    const auto [entry, is_new] =
        workload_of_key.try_emplace(WorkloadKey(workload), whole.workloads.size());
    if (is_new) whole.workloads.push_back(workload);
    call.workload = entry->second;
    std::ranges::for_each(call.inputs, relocate);
    std::ranges::for_each(call.outputs, relocate);
    whole.calls.push_back(std::move(call));
  }
  std::ranges::move(part.constants, std::back_inserter(whole.constants));
  std::ranges::copy(part.intermediate_bytes, std::back_inserter(whole.intermediate_bytes));
}

}  // namespace

absl::StatusOr<KernelGraph> BuildWithControlFlow(
    const Module& module, absl::FunctionRef<absl::StatusOr<KernelGraph>(Function)> build) {
  HONE_ASSIGN_OR_RETURN(Bytecode bytecode, CompileToBytecode(module));
  KernelGraph graph;
  for (const Binding& input : module.main().parameters())
    graph.inputs.push_back(
        {input.type.dtype(), input.type.shape(), input.As<ParameterNode>()->size_names});
  for (const Type& output : module.main().result_type().Leaves())
    graph.outputs.push_back({output.dtype(), output.shape()});
  graph.control = {std::move(bytecode.code), std::move(bytecode.functions),
                   bytecode.constants.size()};
  graph.constants = std::move(bytecode.constants);
  std::map<std::string, int> workload_of_key;
  // Then even a fixed size must be checked, since the value may have come through a `?`.
  const bool has_open_size = std::ranges::any_of(module.functions, HasOpenSize);
  for (Function& function : bytecode.segments) {
    SymbolicFunction segment = {std::move(function)};
    if (has_open_size) {
      HONE_ASSIGN_OR_RETURN(segment, AssignSymbols(segment.function));
    }
    HONE_ASSIGN_OR_RETURN(KernelGraph part, build(std::move(segment.function)));
    AppendSegment(std::move(part), std::move(segment.symbols), workload_of_key, graph);
  }
  return graph;
}

}  // namespace hone
