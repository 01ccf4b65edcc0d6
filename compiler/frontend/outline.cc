#include "compiler/frontend/outline.h"

#include <span>
#include <utility>
#include <variant>

#include "absl/strings/strip.h"
#include "compiler/frontend/model_format.h"
#include "compiler/frontend/onnx/import.h"
#include "compiler/frontend/onnx/model.h"
#include "compiler/frontend/tflite/import.h"
#include "compiler/frontend/torch/import.h"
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

void CountOperators(const torch::Graph& graph, std::map<std::string, int64_t>& counts) {
  for (const torch::Node& node : graph.nodes) {
    ++counts[std::string(absl::StripPrefix(node.target, "torch.ops."))];
    for (const auto& [name, argument] : node.arguments) {
      if (argument.graph != nullptr) CountOperators(*argument.graph, counts);
    }
  }
}

// Without its operators.
ModelOutline OutlineImport(std::string format, absl::StatusOr<Module> module, Refusals& refusals) {
  ModelOutline outline =
      module.ok() ? OutlineModule(*std::move(module)) : ModelOutline{.module = module.status()};
  outline.format = std::move(format);
  outline.operators.clear();
  outline.unsupported = std::move(refusals.unsupported);
  outline.refused_nodes = std::move(refusals.nodes);
  return outline;
}

absl::StatusOr<ModelOutline> OutlineOnnx(const FileContents& file, const std::string& path,
                                         const LoadOptions& options) {
  HONE_ASSIGN_OR_RETURN(const OnnxModel model, DecodeOnnx(file.bytes, path));
  Refusals refusals;
  ModelOutline outline = OutlineImport("onnx", ImportOnnx(model, options, &refusals), refusals);
  if (!outline.module.ok()) {
    for (const auto& [declared, type] : model.inputs)
      outline.inputs.push_back({declared, type.ok() ? std::optional(*type) : std::nullopt});
    for (const std::string& name : model.outputs) outline.outputs.push_back({{name, std::nullopt}});
  }
  outline.opset = model.opset;
  CountOperators(model, outline.operators);
  for (const auto& [name, function] : model.functions) CountOperators(function, outline.operators);
  return outline;
}

absl::StatusOr<ModelOutline> OutlinePyTorch(const FileContents& file, const LoadOptions& options) {
  HONE_ASSIGN_OR_RETURN(const torch::Program program, torch::ReadProgram(file));
  Refusals refusals;
  ModelOutline outline =
      OutlineImport("pytorch", torch::ImportProgram(program, options, &refusals), refusals);
  CountOperators(program.graph, outline.operators);
  return outline;
}

absl::StatusOr<ModelOutline> OutlineTflite(const FileContents& file, const LoadOptions& options) {
  HONE_ASSIGN_OR_RETURN(const tflite::Model model, tflite::DecodeModel(file));
  Refusals refusals;
  ModelOutline outline =
      OutlineImport("tflite", tflite::ImportModel(model, options, &refusals), refusals);
  for (const tflite::Subgraph& subgraph : model.subgraphs) {
    for (const tflite::Operation& operation : subgraph.operations)
      ++outline.operators[operation.op];
  }
  for (const tflite::Signature& signature : model.signatures)
    outline.signatures.push_back(signature.key);
  return outline;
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

absl::StatusOr<std::optional<ModelOutline>> OutlineFile(const std::string& path,
                                                        const LoadOptions& options) {
  HONE_ASSIGN_OR_RETURN(const FileContents file, ReadFile(path));
  const absl::StatusOr<ModelFormat> format = DetectModelFormat(file.bytes);
  if (!format.ok() || *format == ModelFormat::kRelayText) return std::nullopt;
  absl::StatusOr<ModelOutline> outline =
      *format == ModelFormat::kOnnx
          ? OutlineOnnx(file, path, options)
          : (*format == ModelFormat::kPyTorch ? OutlinePyTorch : OutlineTflite)(file, options);
  HONE_RETURN_IF_ERROR(At(path, outline.status()));
  return *std::move(outline);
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
