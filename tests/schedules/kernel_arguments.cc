#include "tests/schedules/kernel_arguments.h"

#include <algorithm>

#include "compiler/interpreter/workload_interpreter.h"
#include "support/status.h"

namespace hone {

absl::StatusOr<std::vector<Array>> CallWithArguments(
    const WorkloadExample& example, const driver::CompiledKernel& kernel,
    absl::FunctionRef<absl::Status(std::span<Array> arguments)> run) {
  const auto& [workload, symbols, inputs] = example;
  std::vector<Array> prepared;
  if (!kernel.prepare.Outputs().empty()) {
    std::vector<Array> constants;
    for (size_t i = 0; const int id : workload.Inputs()) {
      if (workload.tensors[id].role == TensorRole::kConstant) constants.push_back(inputs[i]);
      ++i;
    }
    HONE_ASSIGN_OR_RETURN(prepared, interpreter::InterpretWorkload(
                                        kernel.prepare, constants,
                                        std::span(symbols).first(kernel.prepare.symbol_count)));
  }
  std::vector<Array> outputs;
  for (const int id : workload.Outputs()) {
    const Tensor& tensor = workload.tensors[id];
    outputs.emplace_back(tensor.type, Shape{EvaluateExtent(tensor.Span(), symbols)});
  }
  std::vector<Array> arrays;
  for (const driver::KernelArgument& argument : kernel.Arguments(symbols)) {
    Array& array = arrays.emplace_back(DType::kUInt8, Shape{argument.bytes});
    std::fill_n(array.mutable_data(), argument.bytes, std::byte{0xff});  // NaN, if it is read.
    if (argument.scope == loop::BufferScope::kInput) array = inputs[argument.source];
    if (argument.scope == loop::BufferScope::kPrepared) array = prepared[argument.source];
    if (argument.scope == loop::BufferScope::kOutput) array = outputs[argument.source];
  }
  HONE_RETURN_IF_ERROR(run(arrays));
  return outputs;
}

}  // namespace hone
