#include "compiler/export/onnx_export.h"

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/driver/pipeline.h"
#include "compiler/export/onnx_calls.h"
#include "compiler/language/passes.h"
#include "compiler/ops/checks.h"
#include "compiler/ops/ops.h"
#include "compiler/passes/assign_symbols.h"
#include "support/status.h"
#include "support/version.h"

namespace hone::exporter {
namespace {

constexpr int kIrVersion = 10;  // That of the opset.

void Declare(const std::string& name, const Type& type, std::span<const std::string> size_names,
             onnx::ValueInfoProto& declared) {
  declared.set_name(name);
  onnx::TypeProto::Tensor& tensor = *declared.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(OnnxTypeCode(type.dtype()));
  onnx::TensorShapeProto& shape = *tensor.mutable_shape();
  for (size_t axis = 0; axis < type.shape().size(); ++axis) {
    onnx::TensorShapeProto::Dimension& dimension = *shape.add_dim();
    if (type.shape()[axis] != kOpenSize) {
      dimension.set_dim_value(type.shape()[axis]);
    } else if (axis < size_names.size() && !size_names[axis].empty()) {
      dimension.set_dim_param(size_names[axis]);
    }
  }
}

bool HasControlFlow(const Function& function) {
  return std::ranges::any_of(function.bindings, [](const Binding& binding) {
    return binding.As<CloseNode>() != nullptr || binding.As<GlobalNode>() != nullptr ||
           binding.As<ConstructNode>() != nullptr || binding.As<ReferenceNode>() != nullptr;
  });
}

absl::StatusOr<passes::SymbolicFunction> Prepare(Function main) {
  if (HasControlFlow(main)) return UnsupportedError("it branches, loops or calls functions");
  absl::StatusOr<passes::SymbolicFunction> symbolic =
      HasOpenSize(main) ? passes::AssignSymbols(main, {})
                        : passes::SymbolicFunction{std::move(main)};
  if (absl::IsInternal(symbolic.status()))
    return UnsupportedError("one of its sizes depends on data");
  HONE_RETURN_IF_ERROR(symbolic.status());
  HONE_ASSIGN_OR_RETURN(symbolic->function, driver::Normalize(std::move(symbolic->function)));
  return symbolic;
}

// The vector that this call adds to the channels of a convolution which has no other user. Engines
// run a quantised convolution in integers only if it holds its bias.
std::optional<Array> BiasOf(const Function& function, const Binding& sum,
                            const std::vector<int>& uses) {
  if (sum.AsCall(Op::kAdd) == nullptr || uses[sum.operands[0]] != 1) return std::nullopt;
  const Binding& layer = function[sum.operands[0]];
  const auto* call = layer.As<CallNode>();
  const auto* bias = function[sum.operands[1]].As<ConstantNode>();
  if (call == nullptr || bias == nullptr ||
      ops::FamilyOf(call->op) != ops::OpFamily::kConvolution || layer.type != sum.type ||
      !call->attributes["out_layout"].IsNone()) {
    return std::nullopt;
  }
  const auto axis = static_cast<int64_t>(call->attributes["data_layout"].AsString().find('C'));
  const int64_t from_end = layer.type.rank() - axis;
  const Array& vector = bias->value;
  if (std::ssize(vector.shape()) < from_end || vector.shape().end()[-from_end] != vector.size() ||
      layer.type.sizes()[axis] != vector.size()) {
    return std::nullopt;
  }
  return vector.Reshaped({vector.size()});
}

class BodyWriter {
 public:
  BodyWriter(const passes::SymbolicFunction& source, onnx::GraphProto& graph)
      : function_(source.function),
        graph_(graph),
        writer_(graph, source.symbols),
        names_(function_.size()) {}

  absl::Status Write() {
    const std::vector<int> uses = CountUses(function_);
    std::map<ValueId, Array> biases;
    for (const Binding& binding : function_.bindings) {
      if (std::optional<Array> bias = BiasOf(function_, binding, uses))
        biases[binding.operands[0]] = *bias;
    }
    for (ValueId value = 0; value < function_.size(); ++value) {
      const Binding& binding = function_[value];
      if (binding.As<ParameterNode>() != nullptr) names_[value] = graph_.input(value).name();
      if (binding.As<CallNode>() == nullptr) continue;
      if (!binding.operands.empty() && biases.contains(binding.operands[0])) {
        names_[value] = names_[binding.operands[0]];
        continue;
      }
      // These write their scales and zeros in shapes of their own.
      const bool quantizes =
          binding.AsCall(Op::kQuantize) != nullptr || binding.AsCall(Op::kDequantize) != nullptr;
      std::vector<std::string> operands;
      for (const ValueId operand : binding.operands)
        operands.push_back(quantizes && !operands.empty() ? "" : NameOf(operand));
      if (biases.contains(value)) operands.push_back(writer_.Constant(biases.at(value)));
      writer_.SetSource(binding.sources.empty() ? "" : binding.sources.front());
      absl::StatusOr<std::string> name = WriteOnnxCall(writer_, function_, binding, operands);
      if (!name.ok()) return At(ops::PlaceOf(binding), name.status());
      names_[value] = *std::move(name);
    }
    writer_.SetSource("");
    return Deliver(function_.result);
  }

 private:
  const std::string& NameOf(ValueId value) {
    if (names_[value].empty())
      names_[value] = writer_.Constant(function_[value].As<ConstantNode>()->value);
    return names_[value];
  }

  absl::Status Deliver(ValueId value) {
    if (function_[value].type.IsTuple()) {
      for (const ValueId field : function_[value].operands) HONE_RETURN_IF_ERROR(Deliver(field));
      return absl::OkStatus();
    }
    const std::string output = graph_.output(delivered_++).name();
    const auto has_name = [&](const onnx::ValueInfoProto& input) { return input.name() == output; };
    if (NameOf(value) != output && std::ranges::any_of(graph_.input(), has_name))
      return UnsupportedError("an input and an output are both named '", output, "'");
    writer_.Deliver(NameOf(value), output);
    return absl::OkStatus();
  }

  const Function& function_;
  onnx::GraphProto& graph_;
  OnnxGraphWriter writer_;
  std::vector<std::string> names_;  // By value. A constant gets one when it is first used.
  int delivered_ = 0;
};

}  // namespace

absl::StatusOr<std::string> ExportOnnx(Module module) {
  // Only then, since it would turn small quantised weights into floats.
  if (HasControlFlow(module.main())) {
    HONE_ASSIGN_OR_RETURN(module, language::Simplify(std::move(module)));
  }
  Function& main = module.main();
  if (!main.result_type().IsTensors() ||
      !std::ranges::all_of(main.parameters(), &Type::IsTensor, &Binding::type))
    return UnsupportedError("@main must take and give tensors");
  onnx::ModelProto model;
  model.set_ir_version(kIrVersion);
  model.set_producer_name("hone");
  model.set_producer_version(kHoneVersion);
  model.add_opset_import()->set_version(kExportedOpset);
  onnx::GraphProto& graph = *model.mutable_graph();
  graph.set_name("main");
  for (const Binding& input : main.parameters()) {
    const auto& [name, size_names] = *input.As<ParameterNode>();
    Declare(name, input.type, size_names, *graph.add_input());
  }
  const std::vector<std::string> outputs = OutputNames(main);
  for (size_t i = 0; const Type& type : main.result_type().Leaves())
    Declare(outputs[i++], type, {}, *graph.add_output());

  HONE_ASSIGN_OR_RETURN(const passes::SymbolicFunction prepared, Prepare(std::move(main)));
  HONE_RETURN_IF_ERROR(BodyWriter(prepared, graph).Write());
  if (model.ByteSizeLong() > std::numeric_limits<int32_t>::max())
    return UnsupportedError("it has over the 2 GB that an ONNX file can hold");
  return model.SerializeAsString();
}

}  // namespace hone::exporter
