#include "compiler/driver/weights.h"

#include <cstddef>
#include <set>
#include <string_view>

#include "compiler/driver/memory_plan.h"
#include "compiler/tensor/edit.h"
#include "support/status.h"

namespace hone::driver {
namespace {

std::string_view BytesOf(const Array& array) {
  return {reinterpret_cast<const char*>(array.data()), static_cast<size_t>(array.byte_size())};
}

// Drops all that one output does not need. Gives the places of the inputs that are left.
std::vector<size_t> KeepOnly(int output, Workload& workload) {
  const auto demote = [&](int id) {
    workload.tensors[id] = {.type = workload.tensors[id].type, .shape = workload.tensors[id].shape};
  };
  for (const int other : workload.Outputs()) {
    if (other != output) demote(other);
  }
  RemoveDeadStages(workload);
  std::set<int> read;
  for (const Stage& stage : workload.stages) {
    for (const Expr& one : ReadsOf(stage)) read.insert(one.id());
  }
  std::vector<size_t> kept;
  for (size_t place = 0; const int input : workload.Inputs()) {
    read.contains(input) ? kept.push_back(place) : demote(input);
    ++place;
  }
  RemoveDeadStages(workload);
  return kept;
}

}  // namespace

Weights::Weights(const passes::KernelGraph& graph, std::span<const CompiledKernel> kernels)
    : graph_(graph), kernels_(kernels) {
  std::map<std::string, int> numbers;
  for (const CompiledKernel& kernel : kernels) {
    std::vector<Recipe>& recipes = recipes_.emplace_back();
    for (const int output : kernel.prepare.Outputs()) {
      Workload part = kernel.prepare;
      std::vector<size_t> sources = KeepOnly(output, part);
      recipes.push_back(
          {numbers.try_emplace(ToString(part), numbers.size()).first->second, std::move(sources)});
    }
  }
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
  const Recipe& recipe = recipes_[call.workload][argument.source];
  std::vector<int> sources;
  for (const size_t place : recipe.sources) sources.push_back(constants[place]);
  const auto [entry, is_new] = packings_.try_emplace({recipe.number, std::move(sources)}, bytes_);
  if (is_new)
    prepared_[{call.workload, std::move(constants)}][argument.source] = Append(argument.bytes);
  return entry->second;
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
