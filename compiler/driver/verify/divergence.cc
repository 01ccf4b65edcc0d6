#include "compiler/driver/verify/divergence.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>

#include "compiler/tensor/tolerance.h"
#include "runtime/checks.h"
#include "support/status.h"

namespace hone::driver {
namespace {

Shape Evaluate(std::span<const Expr> extents) {
  Shape values;
  for (const Expr& extent : extents) values.push_back(EvaluateExtent(extent));
  return values;
}

// Gives each element's byte offset in a dense array and in the tensor's own layout.
void ForEachElement(const Tensor& tensor, absl::FunctionRef<void(int64_t, int64_t)> visit) {
  const Shape shape = Evaluate(tensor.shape);
  const Shape strides = Evaluate(tensor.strides);
  const int64_t width = ByteWidth(tensor.type);
  for (int64_t position = 0, count = ElementCount(shape); position < count; ++position) {
    int64_t offset = 0;
    for (int64_t rest = position, axis = std::ssize(shape); axis-- > 0; rest /= shape[axis]) {
      offset += rest % shape[axis] * strides[axis];
    }
    visit(position * width, offset * width);
  }
}

// The elements of the tensors `ids`, which `arrays` hold in the workload's layout.
std::vector<Array> Densify(const Workload& workload, std::span<const int> ids,
                           std::span<const Array> arrays) {
  std::vector<Array> result;
  for (size_t i = 0; i < ids.size(); ++i) {
    const Tensor& tensor = workload.tensors[ids[i]];
    std::byte* data = result.emplace_back(tensor.type, Evaluate(tensor.shape)).mutable_data();
    ForEachElement(tensor, [&](int64_t dense, int64_t strided) {
      std::copy_n(arrays[i].data() + strided, ByteWidth(tensor.type), data + dense);
    });
  }
  return result;
}

// A kernel graph's storage. An intermediate lives from its first use to its last.
class GraphMemory {
 public:
  GraphMemory(const passes::KernelGraph& graph, std::span<const Array> inputs)
      : graph_(graph), inputs_(inputs), uses_left_(graph.intermediate_bytes.size()) {
    for (const passes::Port& port : graph.outputs)
      outputs_.emplace_back(port.type, port.shape.values());
    for (const passes::WorkloadCall& call : graph.calls) {
      for (const int index : IntermediatesOf(call)) ++uses_left_[index];
    }
  }

  // The arrays are valid until Finish.
  std::vector<Array> InputsOf(const passes::WorkloadCall& call) {
    const Workload& workload = graph_.workloads[call.workload];
    std::vector<Array> arrays;
    for (const int id : workload.Inputs()) {
      const Tensor& tensor = workload.tensors[id];
      const std::byte* data = Readable(call.inputs[arrays.size()]);
      arrays.emplace_back(tensor.type, Shape{EvaluateExtent(tensor.Span())}, data, nullptr);
    }
    return arrays;
  }

  // Stores the call's dense results, and leaves the gaps between their elements to other calls.
  void Finish(const passes::WorkloadCall& call, std::span<const Array> results) {
    const Workload& workload = graph_.workloads[call.workload];
    for (size_t i = 0; const int id : workload.Outputs()) {
      const Tensor& tensor = workload.tensors[id];
      std::byte* data = Writable(call.outputs[i]);
      ForEachElement(tensor, [&](int64_t dense, int64_t strided) {
        std::copy_n(results[i].data() + dense, ByteWidth(tensor.type), data + strided);
      });
      ++i;
    }
    for (const int index : IntermediatesOf(call)) {
      if (--uses_left_[index] == 0) intermediates_.erase(index);
    }
  }

 private:
  static std::vector<int> IntermediatesOf(const passes::WorkloadCall& call) {
    std::vector<int> indices;
    for (const auto* locations : {&call.inputs, &call.outputs}) {
      for (const passes::Location& location : *locations) {
        if (location.kind == passes::StorageKind::kIntermediate) indices.push_back(location.index);
      }
    }
    return indices;
  }

  const std::byte* Readable(const passes::Location& location) {
    const auto& [kind, index, byte_offset] = location;
    const int64_t offset = byte_offset.value();
    if (kind == passes::StorageKind::kInput) return inputs_[index].data() + offset;
    if (kind == passes::StorageKind::kConstant) return graph_.constants[index].data() + offset;
    return Writable(location);
  }

  std::byte* Writable(const passes::Location& location) {
    const auto& [kind, index, byte_offset] = location;
    const int64_t offset = byte_offset.value();
    if (kind == passes::StorageKind::kOutput) return outputs_[index].mutable_data() + offset;
    if (kind == passes::StorageKind::kReport) return reinterpret_cast<std::byte*>(&report_);
    const Shape bytes = {graph_.intermediate_bytes[index].value()};
    return intermediates_.try_emplace(index, DType::kUInt8, bytes).first->second.mutable_data() +
           offset;
  }

  const passes::KernelGraph& graph_;
  std::span<const Array> inputs_;
  std::vector<Array> outputs_;
  std::map<int, Array> intermediates_;
  std::vector<int> uses_left_;
  runtime::CheckReport report_ = {};  // No call reads one.
};

}  // namespace

absl::StatusOr<std::optional<Divergence>> FindDivergence(
    const passes::KernelGraph& graph, std::span<const Array> inputs, const Target& target,
    const ScheduleSource& schedules, ScheduledRunner run, Reference& reference) {
  GraphMemory memory(graph, inputs);
  std::map<int, ChosenSchedule> chosen;
  for (int number = 0; number < std::ssize(graph.calls); ++number) {
    const passes::WorkloadCall& call = graph.calls[number];
    const Workload& workload = graph.workloads[call.workload];
    if (!chosen.contains(call.workload)) {
      HONE_ASSIGN_OR_RETURN(chosen[call.workload], schedules.Choose(workload, target));
    }
    const ChosenSchedule& schedule = chosen[call.workload];
    const std::vector<Array> arguments = memory.InputsOf(call);
    HONE_ASSIGN_OR_RETURN(std::vector<Array> actual, run(workload, schedule.trace, arguments));
    HONE_ASSIGN_OR_RETURN(std::vector<Array> expected, reference.Run(workload, arguments));
    actual = Densify(workload, workload.Outputs(), actual);
    expected = Densify(workload, workload.Outputs(), expected);
    for (int output = 0; output < std::ssize(actual); ++output) {
      std::string mismatch =
          Compare(actual[output], expected[output], KernelTolerance(workload, target.Tolerance()))
              .mismatch;
      if (mismatch.empty()) continue;
      return Divergence{.call = number,
                        .schedule = schedule,
                        .output = output,
                        .mismatch = std::move(mismatch),
                        .inputs = Densify(workload, workload.Inputs(), arguments),
                        .actual = std::move(actual),
                        .expected = std::move(expected)};
    }
    memory.Finish(call, actual);
  }
  return std::nullopt;
}

}  // namespace hone::driver
