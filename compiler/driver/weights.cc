#include "compiler/driver/weights.h"

#include <cstddef>
#include <string_view>

#include "compiler/driver/memory_plan.h"
#include "support/status.h"

namespace hone::driver {
namespace {

std::string_view BytesOf(const Array& array) {
  return {reinterpret_cast<const char*>(array.data()), static_cast<size_t>(array.byte_size())};
}

}  // namespace

Weights::Weights(const passes::KernelGraph& graph, std::span<const CompiledKernel> kernels)
    : graph_(graph), kernels_(kernels) {
  std::map<std::string, int> first;
  for (const CompiledKernel& kernel : kernels)
    preparers_.push_back(
        first.try_emplace(ToString(kernel.prepare), preparers_.size()).first->second);
}

Weights::Slot Weights::Append(int64_t bytes) {
  const Slot slot{.offset = bytes_, .bytes = bytes};
  bytes_ += AlignedSize(bytes);
  return slot;
}

int64_t Weights::PlaceConstant(int constant) {
  const auto [entry, is_new] = constants_.try_emplace(constant);
  if (is_new) entry->second = Append(graph_.constants[constant].byte_size());
  return entry->second.offset;
}

int64_t Weights::PlacePrepared(const passes::WorkloadCall& call, const KernelArgument& argument) {
  std::vector<int> constants;
  for (const passes::Location& input : call.inputs) {
    if (input.kind == passes::StorageKind::kConstant) constants.push_back(input.index);
  }
  const auto [entry, is_new] =
      prepared_[{preparers_[call.workload], std::move(constants)}].try_emplace(argument.source);
  if (is_new) entry->second = Append(argument.bytes);
  return entry->second.offset;
}

absl::Status Weights::Write(HostExecutor& executor, const codegen::WeightSink& sink) const {
  for (const auto& [constant, slot] : constants_) {
    HONE_RETURN_IF_ERROR(sink(slot.offset, BytesOf(graph_.constants[constant])));
  }
  for (const auto& [preparation, slots] : prepared_) {
    const auto& [workload, constants] = preparation;
    std::vector<Array> inputs;
    inputs.reserve(constants.size());
    for (const int constant : constants) inputs.push_back(graph_.constants[constant]);
    HONE_ASSIGN_OR_RETURN(const std::vector<Array> outputs,
                          executor.Run(kernels_[workload].prepare, inputs));
    for (const auto& [output, slot] : slots) {
      if (outputs[output].byte_size() > slot.bytes) {
        return BugError("prepared weights are larger than their kernel's argument");
      }
      HONE_RETURN_IF_ERROR(sink(slot.offset, BytesOf(outputs[output])));
    }
  }
  return absl::OkStatus();
}

}  // namespace hone::driver
