#include "compiler/passes/fusion/fuse.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/passes/fusion/groups.h"
#include "compiler/passes/fusion/placement.h"
#include "compiler/passes/fusion/report_checks.h"
#include "compiler/passes/rewriting.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/canonicalize.h"
#include "compiler/tensor/own_symbols.h"
#include "support/status.h"

namespace hone::passes {
namespace {

Location LocationOf(const Place& place, DType type) {
  return {.kind = place.kind,
          .index = place.index,
          .byte_offset = place.layout.offset * ByteWidth(type)};
}

std::string ShapeText(const Type& type) {
  return type.rank() == 0 ? "scalar" : absl::StrJoin(type.sizes(), "x");
}

// Writes the workload and the call for one store.
class KernelWriter {
 public:
  KernelWriter(const Function& function, const Placement& placement)
      : function_(function), placement_(placement) {}

  absl::StatusOr<TensorRef> Compute(const std::vector<ValueId>& members) {
    ValueId last_product = -1;
    for (const ValueId member : members) {
      if (IsCallOf(function_[member], ops::OpFamily::kProduct)) last_product = member;
    }
    for (const ValueId member : members) {
      const Binding& binding = function_[member];
      CallNode call = *binding.As<CallNode>();
      if (call.op == Op::kSoftmax && member < last_product)
        call.attributes.Set("feeds_product", true);
      std::vector<TensorRef> operands;
      for (const ValueId operand : binding.operands) {
        const bool is_fill = call.op == Op::kPad && operands.size() == 1;
        operands.push_back(Operand(operand, is_fill));
      }
      HONE_ASSIGN_OR_RETURN(const std::vector<TensorRef> results,
                            ops::DefineCall(call, operands, builder_));
      tensors_[member] = results[0];
      AppendSources(call_.nodes, binding);
      Describe(binding);
    }
    return tensors_[members.back()];
  }

  TensorRef Copy(ValueId value, ValueId user) {
    call_.nodes = function_[user].sources;
    call_.description = "copy ";
    return Operand(value, /*is_fill=*/false);
  }

  std::pair<Workload, WorkloadCall> Finish(const TensorRef& result, const ValueStore& store) && {
    builder_.Output(result, ToExtents(store.destination.layout.strides));
    call_.outputs = {LocationOf(store.destination, result.type)};
    absl::StrAppend(&call_.description, "-> ", ShapeText(function_[store.value].type));
    Workload workload = Canonicalize(std::move(builder_).Finish());
    call_.symbols = GiveOwnSymbols(workload);
    return {std::move(workload), std::move(call_)};
  }

 private:
  void Describe(const Binding& binding) {
    std::string& text = call_.description;
    text += OpName(binding.As<CallNode>()->op);
    if (IsAnchor(binding)) {
      const auto shape = [&](std::string* out, ValueId operand) {
        *out += ShapeText(function_[operand].type);
      };
      absl::StrAppend(&text, "(", absl::StrJoin(binding.operands, ", ", shape), ")");
    }
    text += ' ';
  }

  TensorRef Literal(const Type& type, const Expr& value) {
    return builder_.Compute(ToExtents(type.sizes()), [&](const Indices&) { return value; });
  }

  // Float constants are arguments, one for each use, so that no key depends on their values.
  TensorRef Operand(ValueId value, bool is_fill) {
    if (const auto found = tensors_.find(value); found != tensors_.end()) return found->second;
    const Type& type = function_[value].type;
    const DType dtype = type.dtype();
    if (type.sizes().Product() == 0) return Literal(type, Constant(dtype, 0));
    const Array* constant = ConstantOf(function_[value]);
    if (constant != nullptr && constant->size() == 1) {
      if (!IsFloat(dtype)) return Literal(type, IntConstant(dtype, constant->GetInt(0)));
      if (is_fill) return Literal(type, Constant(dtype, constant->GetFloat(0)));
    }
    const Place& place = placement_.places[value];
    TensorRef tensor = Argument(place, dtype);
    if (place.kind != StorageKind::kConstant) tensors_[value] = tensor;
    return tensor;
  }

  // The argument has its axes in the order of memory, and none that is broadcast. An index map,
  // which Canonicalize inlines, gives it the value's shape.
  TensorRef Argument(const Place& place, DType type) {
    const StridedLayout& layout = place.layout;
    Ints stored;
    for (int64_t axis = 0; axis < std::ssize(layout.shape); ++axis) {
      if (layout.strides[axis] != 0) stored.push_back(axis);
    }
    std::ranges::stable_sort(stored, std::greater(),
                             [&](int64_t axis) { return Roughly(layout.strides[axis]); });
    const std::vector<Expr> shape = ToExtents(Permute(layout.shape, stored));
    const TensorRef argument =
        place.kind == StorageKind::kConstant
            ? builder_.ConstantInput(type, shape)
            : builder_.Input(type, shape, ToExtents(Permute(layout.strides, stored)));
    call_.inputs.push_back(LocationOf(place, type));
    return builder_.Compute(ToExtents(layout.shape),
                            [&](const Indices& i) { return argument(Permute(i, stored)); });
  }

  const Function& function_;
  const Placement& placement_;
  WorkloadBuilder builder_;
  absl::flat_hash_map<ValueId, TensorRef> tensors_;
  WorkloadCall call_;
};

Port PortOf(const Type& type) { return {.type = type.dtype(), .shape = type.sizes()}; }

absl::StatusOr<KernelGraph> WriteKernels(const Function& function, bool saves_memory) {
  const Groups groups = FormGroups(function, saves_memory);
  Placement placement = PlaceValues(function, groups);

  KernelGraph graph;
  for (const Binding& input : function.parameters()) graph.inputs.push_back(PortOf(input.type));
  for (const Type& type : function.result_type().Leaves()) graph.outputs.push_back(PortOf(type));
  for (const auto [output, input] : placement.extended_inputs)
    graph.outputs[output].extended = input;
  absl::flat_hash_map<std::string, int> workload_of_key;
  for (const ValueStore& store : placement.stores) {
    KernelWriter writer(function, placement);
    HONE_ASSIGN_OR_RETURN(const TensorRef result,
                          store.copy_for ? writer.Copy(store.value, *store.copy_for)
                                         : writer.Compute(groups.members[store.value]));
    auto [workload, call] = std::move(writer).Finish(result, store);
    const auto [entry, is_new] =
        workload_of_key.try_emplace(WorkloadKey(workload), std::ssize(graph.workloads));
    if (is_new) graph.workloads.push_back(std::move(workload));
    call.workload = entry->second;
    graph.calls.push_back(std::move(call));
  }
  graph.constants = std::move(placement.constants);
  graph.intermediate_bytes = std::move(placement.intermediate_bytes);
  return graph;
}

}  // namespace

absl::StatusOr<KernelGraph> Fuse(const Function& function, bool saves_memory) {
  for (const Binding& binding : function.bindings) {
    if (binding.As<ProjectionNode>() != nullptr ||
        (binding.type.IsTuple() && binding.As<TupleNode>() == nullptr)) {
      return BugError("fusion needs a function that has been optimised");
    }
  }
  HONE_ASSIGN_OR_RETURN(ReportingFunction reporting, ReportChecks(function));
  HONE_ASSIGN_OR_RETURN(KernelGraph graph, WriteKernels(reporting.function, saves_memory));
  graph.checks = std::move(reporting.checks);
  graph.outputs.resize(graph.outputs.size() - graph.checks.size());
  const auto first_report = static_cast<int>(graph.outputs.size());
  for (WorkloadCall& call : graph.calls) {
    Location& output = call.outputs[0];
    if (output.kind == StorageKind::kOutput && output.index >= first_report)
      output = {StorageKind::kReport, output.index - first_report};
  }
  return graph;
}

}  // namespace hone::passes
