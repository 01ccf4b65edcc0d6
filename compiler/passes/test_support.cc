#include "compiler/passes/test_support.h"

#include <cstddef>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "compiler/graph/text/parser.h"
#include "compiler/graph/verifier.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/interpreter/workload_interpreter.h"
#include "compiler/ops/graph_builder.h"
#include "compiler/ops/ops.h"
#include "compiler/passes/fusion/fuse.h"
#include "compiler/passes/optimize.h"
#include "support/random.h"
#include "support/testing.h"

namespace hone::passes {
namespace {

std::vector<Array> RandomInputs(const Function& function) {
  Random random(7);
  std::vector<Array> inputs;
  for (const Binding& parameter : function.parameters()) {
    inputs.push_back(RandomArray(parameter.type.dtype(), parameter.type.shape(), random));
  }
  return inputs;
}

void ExpectResultsOf(const Function& reference, const std::vector<Array>& actual) {
  ASSERT_OK_AND_ASSIGN(const std::vector<Array> expected,
                       interpreter::Interpret({.functions = {reference}}, RandomInputs(reference)));
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t k = 0; k < actual.size(); ++k) {
    EXPECT_EQ(DescribeMismatch(actual[k], expected[k]), "") << "output " << k;
  }
}

// The byte offset of each of a tensor's elements.
std::vector<int64_t> OffsetsOf(const Tensor& tensor) {
  std::vector<int64_t> offsets = {0};
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    const int64_t stride = EvaluateExtent(tensor.strides[axis]) * ByteWidth(tensor.type);
    std::vector<int64_t> longer;
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < EvaluateExtent(tensor.shape[axis]); ++i) {
        longer.push_back(offset + i * stride);
      }
    }
    offsets = std::move(longer);
  }
  return offsets;
}

// Memory that knows which of its bytes have been written.
class Storages {
 public:
  void Add(StorageKind kind, int64_t bytes) { storages_[kind].emplace_back(bytes, kUnwritten); }
  void Add(StorageKind kind, const Array& array) {
    std::vector<int>& storage = storages_[kind].emplace_back();
    for (const std::byte byte : std::span(array.data(), array.byte_size())) {
      storage.push_back(std::to_integer<int>(byte));
    }
  }

  absl::StatusOr<Array> Read(const Location& location, const Tensor& tensor) {
    Array array(tensor.type, {EvaluateExtent(tensor.Span())});
    for (const int64_t element : OffsetsOf(tensor)) {
      for (int64_t offset = element; offset < element + ByteWidth(tensor.type); ++offset) {
        const int byte = At(location, offset);
        if (byte == kUnwritten) return BugError("a read comes before the write");
        array.mutable_data()[offset] = static_cast<std::byte>(byte);
      }
    }
    return array;
  }

  absl::Status Write(const Location& location, const Tensor& tensor, const Array& array) {
    for (const int64_t element : OffsetsOf(tensor)) {
      for (int64_t offset = element; offset < element + ByteWidth(tensor.type); ++offset) {
        int& byte = At(location, offset);
        if (byte != kUnwritten) return BugError("a byte is written twice");
        byte = std::to_integer<int>(array.data()[offset]);
      }
    }
    return absl::OkStatus();
  }

 private:
  static constexpr int kUnwritten = -1;

  int& At(const Location& location, int64_t offset) {
    return storages_[location.kind].at(location.index).at(location.byte_offset.value() + offset);
  }

  std::map<StorageKind, std::vector<std::vector<int>>> storages_;
};

absl::Status ExecuteCall(const Workload& workload, const WorkloadCall& call, Storages& storages) {
  HONE_RETURN_IF_ERROR(Verify(workload));
  std::vector<Array> inputs;
  for (const int id : workload.Inputs()) {
    const Location& location = call.inputs.at(inputs.size());
    const bool is_constant = workload.tensors[id].role == TensorRole::kConstant;
    if (is_constant != (location.kind == StorageKind::kConstant) ||
        (is_constant && location.byte_offset != 0)) {
      return BugError("a constant is misplaced");
    }
    HONE_ASSIGN_OR_RETURN(inputs.emplace_back(), storages.Read(location, workload.tensors[id]));
  }
  HONE_ASSIGN_OR_RETURN(const std::vector<Array> outputs,
                        interpreter::InterpretWorkload(workload, inputs));
  for (size_t k = 0; k < outputs.size(); ++k) {
    HONE_RETURN_IF_ERROR(
        storages.Write(call.outputs.at(k), workload.tensors[workload.Outputs()[k]], outputs[k]));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Array>> Execute(const KernelGraph& graph,
                                           const std::vector<Array>& inputs) {
  Storages storages;
  for (const Array& input : inputs) storages.Add(StorageKind::kInput, input);
  for (const Array& constant : graph.constants) storages.Add(StorageKind::kConstant, constant);
  for (const int64_t bytes : graph.intermediate_bytes.values()) {
    storages.Add(StorageKind::kIntermediate, bytes);
  }
  for (const Port& port : graph.outputs) {
    storages.Add(StorageKind::kOutput, ElementCount(port.shape.values()) * ByteWidth(port.type));
  }
  for (const WorkloadCall& call : graph.calls) {
    HONE_RETURN_IF_ERROR(
        At(call.description, ExecuteCall(graph.workloads[call.workload], call, storages)));
  }
  std::vector<Array> outputs;
  for (const Port& port : graph.outputs) {
    const Location location{.kind = StorageKind::kOutput,
                            .index = static_cast<int>(outputs.size())};
    const Tensor flat{.type = port.type, .shape = {port.shape.Product()}, .strides = {1}};
    HONE_ASSIGN_OR_RETURN(const Array array, storages.Read(location, flat));
    outputs.push_back(array.Reshaped(port.shape.values()));
  }
  return outputs;
}

}  // namespace

Function ParseWithWeights(std::string_view parameters, std::string_view body, uint64_t seed) {
  const std::string typed =
      absl::StrReplaceAll(parameters, {{"<", "Tensor[("}, {">", "), float32]"}});
  const std::string text = absl::StrCat("def @main(", typed, ") {\n", body, "\n}");
  const Module module = ParseModule(text, ops::CheckCall).value();
  Random random(seed);
  const auto bind = [&](ops::GraphBuilder& builder, const Binding& binding,
                        ValueId) -> absl::StatusOr<ValueId> {
    const auto* parameter = binding.As<ParameterNode>();
    if (parameter == nullptr || (parameter->name[0] != 'w' && parameter->name[0] != 'p')) {
      return builder.Add(binding);
    }
    Array weights(binding.type.dtype(), binding.type.shape());
    for (int64_t k = 0; k < weights.size(); ++k) {
      weights.SetFloat(k, random.Uniform(parameter->name[0] == 'p' ? 0.5 : -1, 1));
    }
    return builder.Constant(weights);
  };
  return ops::RewriteFunction(module.main(), bind).value();
}

std::string Operators(const Function& function) {
  std::vector<std::string_view> names;
  for (const Binding& binding : function.bindings) {
    if (const auto* call = binding.As<CallNode>()) names.push_back(OpName(call->op));
  }
  return absl::StrJoin(names, " ");
}

absl::StatusOr<std::vector<Array>> EvaluateByInterpreter(const Workload& workload,
                                                         std::span<const Array> inputs) {
  return interpreter::InterpretWorkload(workload, inputs);
}

void ExpectSameResults(const Function& function, const Function& reference) {
  ASSERT_OK(Verify(function, ops::CheckCall));
  ASSERT_OK_AND_ASSIGN(const std::vector<Array> actual,
                       interpreter::Interpret({.functions = {function}}, RandomInputs(reference)));
  ExpectResultsOf(reference, actual);
}

void ExpectSameResults(const KernelGraph& graph, const Function& reference) {
  SCOPED_TRACE(ToString(graph));
  ASSERT_OK_AND_ASSIGN(const std::vector<Array> actual, Execute(graph, RandomInputs(reference)));
  ExpectResultsOf(reference, actual);
}

KernelGraph CompileAndCheck(const Function& function) {
  const Function optimized = Optimize(function, EvaluateByInterpreter).value();
  ExpectSameResults(optimized, function);
  KernelGraph graph = Fuse(optimized).value();
  ExpectSameResults(graph, function);
  return graph;
}

}  // namespace hone::passes
