#include "compiler/frontend/onnx/import.h"

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "compiler/frontend/input_shapes.h"
#include "compiler/frontend/network_writer.h"
#include "compiler/frontend/onnx/known_values.h"
#include "compiler/frontend/onnx/model.h"
#include "compiler/frontend/onnx/node_order.h"
#include "compiler/frontend/onnx/node_writer.h"
#include "compiler/frontend/onnx/operators.h"
#include "compiler/graph/graph.h"
#include "compiler/graph/type.h"
#include "compiler/ops/graph_builder.h"
#include "compiler/tensor/array.h"
#include "support/status.h"

namespace hone {
namespace {

// What keeps a model from being imported.
class Faults {
 public:
  bool empty() const { return unsupported_.empty() && first_error_.ok(); }

  // `place` is "input 'x'" or the like.
  void Add(const std::string& place, const absl::Status& status) {
    if (absl::IsUnimplemented(status)) return AddUnsupported(std::string(status.message()), place);
    first_error_.Update(At(place, status));
  }

  void Add(const OnnxNode& node, const absl::Status& status) {
    if (!absl::IsUnimplemented(status)) return Add(absl::StrCat(node.op, " ", Place(node)), status);
    AddUnsupported(absl::StrCat(node.op, " (", status.message(), ")"), Place(node));
  }

  void AddUnknownOperator(const OnnxNode& node) { AddUnsupported(node.op, Place(node)); }

  absl::Status Report() const {
    if (unsupported_.empty()) return first_error_;
    std::string message = "the model uses what hone does not support:";
    for (const auto& [what, uses] : unsupported_) {
      absl::StrAppend(&message, "\n  ", what, ", at ", uses.first_place);
      if (uses.count > 1) absl::StrAppend(&message, " and ", uses.count - 1, " more");
    }
    return UnsupportedError(message);
  }

 private:
  struct Uses {
    std::string first_place;
    int count = 0;
  };

  static std::string Place(const OnnxNode& node) { return absl::StrCat("node '", node.name, "'"); }

  void AddUnsupported(const std::string& what, const std::string& place) {
    ++unsupported_.try_emplace(what, Uses{place}).first->second.count;
  }

  std::map<std::string, Uses> unsupported_;
  absl::Status first_error_;
};

// Goes on after a fault, so as to find the others. A value that a fault kept from being written is
// simply missing from `values_`, and the nodes that read it are checked but not converted.
class Importer {
 public:
  explicit Importer(const OnnxModel& model) : model_(model) {
    for (const auto& [name, tensor] : model.initializers) unread_.emplace(name, &tensor);
  }

  absl::StatusOr<Module> Run(const LoadOptions& options) && {
    HONE_ASSIGN_OR_RETURN(const std::vector<const OnnxNode*> nodes, OrderNodes(model_));
    const absl::Status inputs = AddInputs(options);
    for (const OnnxNode* node : nodes) AddNode(*node);
    std::vector<ValueOr> outputs;
    for (const std::string& name : model_.outputs) {
      if (const std::optional<TypedValue> value = Read(name)) outputs.emplace_back(*value);
    }
    // These come first: finding the right shapes is wasted on a model that cannot be imported.
    if (!faults_.empty()) return faults_.Report();
    HONE_RETURN_IF_ERROR(inputs);
    HONE_ASSIGN_OR_RETURN(const TypedValue result,
                          outputs.size() == 1 ? outputs.front() : writer_.Tuple(outputs));
    HONE_ASSIGN_OR_RETURN(Function function, std::move(builder_).Finish(result.id, model_.outputs));
    Module module;
    module.functions.push_back(RemoveUnused(std::move(function)));
    return module;
  }

 private:
  absl::Status AddInputs(const LoadOptions& options) {
    std::vector<DeclaredInput> declared;
    for (const OnnxInput& input : model_.inputs) {
      declared.push_back(input.declared);
      faults_.Add(absl::StrCat("input '", input.declared.name, "'"), input.type.status());
    }
    HONE_ASSIGN_OR_RETURN(const std::vector<Shape> shapes, ResolveInputShapes(declared, options));
    for (size_t i = 0; i < shapes.size(); ++i) {
      const auto& [input, type] = model_.inputs[i];
      if (!type.ok()) continue;
      HONE_ASSIGN_OR_RETURN(const TypedValue parameter,
                            writer_.Parameter(input.name, Type::Tensor(*type, shapes[i])));
      values_.emplace(input.name, parameter);
    }
    return absl::OkStatus();
  }

  // An initializer enters the function when it is first read.
  std::optional<TypedValue> Read(std::string_view name) {
    if (const auto initializer = unread_.extract(name)) {
      const OnnxTensor& tensor = *initializer.mapped();
      faults_.Add(absl::StrCat("initializer '", name, "'"), tensor.status());
      if (tensor.ok()) values_.emplace(name, writer_.Constant(*tensor));
    }
    const auto found = values_.find(name);
    return found == values_.end() ? std::nullopt : std::optional(found->second);
  }

  void AddNode(const OnnxNode& node) {
    std::vector<std::optional<TypedValue>> inputs;
    bool complete = true;
    for (const std::string& name : node.inputs) {
      inputs.push_back(name.empty() ? std::nullopt : Read(name));
      complete = complete && (name.empty() || inputs.back().has_value());
    }
    const OnnxOperator* op = FindOnnxOperator(node.op);
    if (op == nullptr) return faults_.AddUnknownOperator(node);
    if (model_.opset < 1) return faults_.Add(node, InvalidError("the model names no opset for it"));
    const std::vector<absl::Status> faults = CheckNode(node, *op);
    for (const absl::Status& fault : faults) faults_.Add(node, fault);
    if (!complete || !faults.empty()) return;

    builder_.SetSources({node.name});
    NodeWriter writer(builder_, known_, node, model_.opset, std::move(inputs));
    faults_.Add(node, DefineOutputs(node, op->convert(writer)));
  }

  absl::Status DefineOutputs(const OnnxNode& node, const ValueOr& result) {
    HONE_RETURN_IF_ERROR(result.status());
    for (int i = 0; std::cmp_less(i, node.outputs.size()); ++i) {
      if (node.outputs[i].empty()) continue;
      HONE_ASSIGN_OR_RETURN(const TypedValue output,
                            i == 0 && result->type.IsTensor() ? result : writer_.Field(result, i));
      values_.emplace(node.outputs[i], output);
    }
    return absl::OkStatus();
  }

  const OnnxModel& model_;
  GraphBuilder builder_;
  NetworkWriter writer_{builder_};
  KnownValues known_{builder_};
  absl::flat_hash_map<std::string_view, const OnnxTensor*> unread_;
  absl::flat_hash_map<std::string_view, TypedValue> values_;
  Faults faults_;
};

}  // namespace

absl::StatusOr<Module> ImportOnnx(const OnnxModel& model, const LoadOptions& options) {
  if (model.opset > kNewestOpset) {
    return UnsupportedError("the model uses opset ", model.opset, ", and hone knows those up to ",
                            kNewestOpset, "; export it for an older one");
  }
  if (model.outputs.empty()) return InvalidError("the model has no outputs");
  return Importer(model).Run(options);
}

}  // namespace hone
