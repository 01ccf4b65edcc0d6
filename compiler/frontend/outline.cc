#include "compiler/frontend/outline.h"

#include <span>
#include <utility>
#include <variant>

#include "compiler/frontend/model_format.h"
#include "compiler/frontend/onnx/import.h"
#include "compiler/frontend/onnx/model.h"
#include "support/files.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

TensorOutline Outline(const std::string& name, const Type& type,
                      std::span<const std::string> size_names) {
  std::vector<DeclaredDimension> dimensions(type.rank());
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (type.shape()[axis] != kOpenSize) {
      dimensions[axis].extent = type.shape()[axis];
    } else if (!size_names.empty()) {
      dimensions[axis].symbol = size_names[axis];
    }
  }
  return {{name, std::move(dimensions)}, type.dtype()};
}

TensorOutline Outline(const Binding& parameter) {
  const auto& node = *parameter.As<ParameterNode>();
  return Outline(node.name, parameter.type, node.size_names);
}

void CountOperators(const OnnxGraph& graph, std::map<std::string, int64_t>& counts) {
  for (const OnnxNode& node : graph.nodes) {
    ++counts[node.op];
    for (const OnnxAttribute& attribute : node.attributes) {
      if (const auto* inner = std::get_if<OnnxSubgraph>(&attribute.value))
        CountOperators(**inner, counts);
    }
  }
}

}  // namespace

ModelOutline OutlineModule(Module module) {
  ModelOutline outline;
  for (const Binding& parameter : module.main().parameters())
    outline.inputs.push_back(Outline(parameter));
  const std::vector<std::string> names = OutputNames(module.main());
  for (const Type& type : module.main().result_type().Leaves())
    outline.outputs.push_back(Outline(names[outline.outputs.size()], type, {}));
  for (const Function& function : module.functions) {
    for (const Binding& binding : function.bindings) {
      if (const auto* call = binding.As<CallNode>())
        ++outline.operators[std::string(OpName(call->op))];
    }
  }
  outline.module = std::move(module);
  return outline;
}

absl::StatusOr<std::optional<ModelOutline>> OutlineOnnx(const std::string& path,
                                                        const LoadOptions& options) {
  HONE_ASSIGN_OR_RETURN(const FileContents file, ReadFile(path));
  const absl::StatusOr<ModelFormat> format = DetectModelFormat(file.bytes);
  if (!format.ok() || *format == ModelFormat::kRelayText) return std::nullopt;
  const absl::StatusOr<OnnxModel> model = DecodeOnnx(file.bytes, path);
  HONE_RETURN_IF_ERROR(At(path, model.status()));
  ModelOutline outline;
  Refusals refusals;
  outline.module = ImportOnnx(*model, options, &refusals);
  outline.unsupported = std::move(refusals.unsupported);
  outline.refused_nodes = std::move(refusals.nodes);
  if (outline.module.ok()) {
    outline = OutlineModule(*std::move(outline.module));
  } else {
    for (const auto& [declared, type] : model->inputs)
      outline.inputs.push_back({declared, type.ok() ? std::optional(*type) : std::nullopt});
    for (const std::string& name : model->outputs)
      outline.outputs.push_back({{name, std::nullopt}});
  }
  outline.opset = model->opset;
  outline.operators.clear();
  CountOperators(*model, outline.operators);
  for (const auto& [name, function] : model->functions) CountOperators(function, outline.operators);
  return outline;
}

std::vector<DeclaredInput> DeclaredInputs(const Function& main) {
  std::vector<DeclaredInput> inputs;
  for (const Binding& parameter : main.parameters()) {
    TensorOutline input = Outline(parameter);
    inputs.push_back({std::move(input.name), std::move(input.dimensions)});
  }
  return inputs;
}

}  // namespace hone::frontend
