#include "compiler/frontend/onnx/import.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "absl/strings/str_cat.h"
#include "compiler/frontend/faults.h"
#include "compiler/frontend/formulas/control_writer.h"
#include "compiler/frontend/formulas/known_values.h"
#include "compiler/frontend/onnx/narrow_types.h"
#include "compiler/frontend/onnx/node_order.h"
#include "compiler/frontend/onnx/node_writer.h"
#include "compiler/frontend/onnx/operators.h"
#include "compiler/frontend/onnx/versions.h"
#include "compiler/frontend/signature.h"
#include "compiler/ops/graph_builder.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

// Functions are inlined and loops unrolled, so a small file may stand for a huge graph.
constexpr int kDeepestNesting = 100;
constexpr int64_t kMostNodes = 1'000'000;
constexpr int kMostVersions = 1000;  // That are written, counting those that are only tried.

// The names that a graph or a function's body can read. A value that a fault kept from being
// written is missing, and the nodes that read it are checked but not converted.
struct Scope {
  const Scope* outer = nullptr;
  int depth = 0;
  int64_t opset = 0;
  // In a function's body: its call, with the defaults after the attributes, and what that omits.
  const OnnxNode* call = nullptr;
  std::set<std::string_view> omitted;
  absl::flat_hash_map<std::string_view, ValueOr> values;

  Scope Inner() const { return {this, depth + 1, opset, call, omitted}; }
};

// A node of a function's body, as its call makes it.
OnnxNode Instantiate(OnnxNode node, const Scope& scope) {
  node.name = absl::StrCat(scope.call->name, "/", node.name);
  for (std::string& input : node.inputs) {
    if (scope.omitted.contains(input)) input.clear();
  }
  const std::vector<OnnxAttribute>& given = scope.call->attributes;
  for (OnnxAttribute& attribute : node.attributes) {
    const auto found = std::ranges::find(given, attribute.reference, &OnnxAttribute::name);
    if (!attribute.reference.empty() && found != given.end())
      attribute = {attribute.name, found->value, "", found->narrow};
  }
  std::erase_if(node.attributes,
                [](const OnnxAttribute& attribute) { return !attribute.reference.empty(); });
  return node;
}

// Old files had to list every weight as an input, and some exporters still do. Weights that a run
// could replace could not be packed ahead, so there they stay constants.
std::set<std::string_view> InputsWithDefaults(const OnnxModel& model) {
  const auto is_matrix = [](const OnnxInitializer& weight) {
    return weight.value.ok() && weight.value->shape().size() > 1;
  };
  const bool lists_all = std::ranges::all_of(model.initializers, &OnnxInitializer::is_input);
  constexpr size_t kMostChosen = 4;
  const bool lists_weights =
      lists_all && (model.initializers.size() > kMostChosen ||
                    std::ranges::count_if(model.initializers, is_matrix) > 1);
  std::set<std::string_view> names;
  for (const OnnxInitializer& initializer : model.initializers) {
    if (initializer.is_input && !lists_weights && initializer.narrow == 0 && initializer.value.ok())
      names.insert(initializer.name);
  }
  return names;
}

// Goes on after a fault, so as to find the others.
class Importer {
 public:
  Importer(const OnnxModel& model, std::set<std::string_view> optional)
      : model_(model), optional_(std::move(optional)) {}

  const Faults& faults() const { return faults_; }

  absl::StatusOr<Module> Run(const LoadOptions& options) {
    Scope scope = {.opset = model_.opset};
    kept_inputs_ = options.kept_inputs;
    const absl::Status inputs = AddInputs(options, scope);
    const absl::StatusOr<Values> outputs = WriteGraph(model_, scope);
    // These come first: finding the right shapes is wasted on a model that cannot be imported.
    if (!faults_.empty()) return faults_.Report();
    HONE_RETURN_IF_ERROR(inputs);
    HONE_RETURN_IF_ERROR(outputs.status());
    for (size_t i = 0; i < outputs->size(); ++i) {
      if (!(*outputs)[i].type.IsTensor())
        faults_.Add(absl::StrCat("output '", model_.outputs[i], "'"),
                    UnsupportedError("an output that is not a tensor"));
    }
    if (!faults_.empty()) return faults_.Report();
    return FinishModule(writer_, *outputs, model_.outputs);
  }

 private:
  absl::Status AddInputs(LoadOptions options, Scope& scope) {
    std::vector<DeclaredInput> declared;
    for (const OnnxInput& input : model_.inputs) {
      declared.push_back(input.declared);
      faults_.Add(absl::StrCat("input '", input.declared.name, "'"), input.type.status());
    }
    std::erase_if(options.array_shapes, [&](const NamedShape& given) {
      return optional_.contains(given.name) || given.name == kSeedInput;
    });
    HONE_ASSIGN_OR_RETURN(const std::vector<Shape> shapes, ResolveInputShapes(declared, options));
    for (size_t i = 0; i < shapes.size(); ++i) {
      const auto& [input, element_type] = model_.inputs[i];
      if (!element_type.ok()) continue;
      HONE_ASSIGN_OR_RETURN(const TypedValue parameter,
                            WriteInput(writer_, input, *element_type, shapes[i]));

      scope.values.emplace(input.name, parameter);
      for (const auto& [name, array] : options.arrays) {
        if (name == input.name || (name.empty() && shapes.size() == 1))
          known_.Offer(parameter.id, array);
      }
    }
    return absl::OkStatus();
  }

  std::optional<TypedValue> Read(std::string_view name, const Scope* scope) {
    for (; scope != nullptr; scope = scope->outer) {
      const auto found = scope->values.find(name);
      if (found == scope->values.end()) continue;
      if (found->second.ok()) return *found->second;
      faults_.Add(absl::StrCat("initializer '", name, "'"), found->second.status());
      break;
    }
    return std::nullopt;
  }

  absl::StatusOr<Values> WriteGraph(const OnnxGraph& graph, Scope& scope) {
    if (scope.depth > kDeepestNesting)
      return InvalidError("functions are recursive, or nested more than ", kDeepestNesting,
                          " deep");
    if (!orders_.contains(&graph)) orders_.emplace(&graph, OrderNodes(graph));
    const absl::StatusOr<std::vector<const OnnxNode*>>& order = orders_.at(&graph);
    HONE_RETURN_IF_ERROR(order.status());
    for (const auto& [name, tensor, narrow, is_input] : graph.initializers) {
      ValueOr value = tensor.ok() ? ValueOr(writer_.Constant(*tensor)) : tensor.status();
      if (&graph == &model_ && optional_.contains(name))
        value = writer_.Call(Op::kOptionalInput, {value}, {{"name", name}});
      if (value.ok()) value->narrow = narrow;
      scope.values.emplace(name, std::move(value));
    }
    return WriteNodes(graph, *order, scope, {});
  }

  // `answers` are for the first node.
  absl::StatusOr<Values> WriteNodes(const OnnxGraph& graph, std::span<const OnnxNode* const> nodes,
                                    Scope& scope, std::vector<bool> answers) {
    for (size_t place = 0; place < nodes.size(); ++place) {
      const OnnxNode* node = nodes[place];
      if (++node_count_ > kMostNodes)
        return InvalidError("with its functions and loops, the model has over ", kMostNodes,
                            " nodes");
      const std::optional<OnnxNode> instance =
          scope.call != nullptr ? std::optional(Instantiate(*node, scope)) : std::nullopt;
      const OnnxNode& written = instance ? *instance : *node;
      Decisions decisions = {std::exchange(answers, {})};
      absl::StatusOr<Values> outputs = WriteNode(written, scope, decisions);
      if (decisions.wanted && version_count_ < kMostVersions) {
        outputs = WriteEachVersion(graph, nodes.subspan(place), scope, decisions);
        faults_.Add(written.op, written.name, outputs.status());
        return outputs.ok() ? outputs : Faults::Reported();
      }
      if (!outputs.ok()) faults_.Add(written.op, written.name, outputs.status());
      for (size_t i = 0; i < node->outputs.size(); ++i) {
        if (!node->outputs[i].empty())
          scope.values.emplace(node->outputs[i],
                               outputs.ok() ? ValueOr((*outputs)[i]) : Faults::Reported());
      }
    }
    Values outputs;
    for (const std::string& name : graph.outputs) {
      const std::optional<TypedValue> value = Read(name, &scope);
      // A function is inlined, so its outputs keep their types.
      const bool is_function = scope.call != nullptr && scope.outer == nullptr;
      if (value && value->narrow != 0 && !is_function) {
        faults_.Add(absl::StrCat("output '", name, "'"), DecodeOnnxType(value->narrow).status());
      } else if (value) {
        outputs.push_back(*value);
      }
    }
    if (outputs.size() != graph.outputs.size()) return Faults::Reported();
    return outputs;
  }

  // The first of `nodes` has asked a question.
  absl::StatusOr<Values> WriteEachVersion(const OnnxGraph& graph,
                                          std::span<const OnnxNode* const> nodes,
                                          const Scope& scope, Decisions& asked) {
    const auto write_rest = [&](bool truth) {
      ++version_count_;
      Scope own = scope;
      std::vector<bool> answers = asked.given;
      answers.push_back(truth);
      absl::StatusOr<Values> outputs = WriteNodes(graph, nodes, own, answers);
      builder_.SetSources({nodes[0]->name});
      return outputs;
    };
    const auto no_graph = [](const OnnxGraph&, const Values&) -> absl::StatusOr<Values> {
      return BugError("a version has no subgraph");
    };
    NodeWriter writer(writer_, {known_, scope.opset, asked, no_graph}, *nodes[0], {});
    return WriteVersions(writer, graph, *asked.wanted, faults_, write_rest);
  }

  // With no inputs, this only looks for what is unsupported.
  absl::StatusOr<Values> WriteSubgraph(const OnnxGraph& graph, const Values* inputs,
                                       const Scope& outer) {
    if (inputs != nullptr && inputs->size() != graph.inputs.size())
      return InvalidError("its subgraph must take ", inputs->size(), " inputs, not ",
                          graph.inputs.size());
    Scope scope = outer.Inner();
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      scope.values.emplace(graph.inputs[i].declared.name,
                           inputs != nullptr ? ValueOr((*inputs)[i]) : Faults::Reported());
      scope.omitted.erase(graph.inputs[i].declared.name);
    }
    if (inputs == nullptr) scope.outer = nullptr;
    return WriteGraph(graph, scope);
  }

  absl::StatusOr<Values> WriteCall(const OnnxFunction& function, OnnxNode call,
                                   const NodeInputs& inputs, const Scope& outer) {
    if (inputs.size() > function.inputs.size() || call.outputs.size() > function.outputs.size())
      return InvalidError("its function has ", function.inputs.size(), " inputs and ",
                          function.outputs.size(), " outputs");
    call.attributes.insert(call.attributes.end(), function.defaults.begin(),
                           function.defaults.end());
    Scope scope = {.depth = outer.depth + 1,
                   .opset = function.opset > 0 ? function.opset : outer.opset,
                   .call = &call};
    for (size_t i = 0; i < function.inputs.size(); ++i) {
      const std::string& name = function.inputs[i].declared.name;
      if (i >= inputs.size() || call.inputs[i].empty()) scope.omitted.insert(name);
      if (i < inputs.size() && inputs[i]) scope.values.emplace(name, *inputs[i]);
    }
    absl::StatusOr<Values> outputs = WriteGraph(function, scope);
    if (outputs.status() == Faults::Reported() && faults_.empty() && !scope.omitted.empty())
      return InvalidError("it omits an input that its function gives back");
    return outputs;
  }

  absl::StatusOr<Values> WriteNode(const OnnxNode& node, const Scope& scope, Decisions& decisions) {
    NodeInputs inputs;
    bool complete = true;
    for (const std::string& name : node.inputs) {
      inputs.push_back(name.empty() ? std::nullopt : Read(name, &scope));
      complete = complete && (name.empty() || inputs.back().has_value());
    }
    if (const auto function = model_.functions.find(node.op); function != model_.functions.end())
      return WriteCall(function->second, node, inputs, scope);
    const OnnxOperator* op = FindOnnxOperator(node.op);
    if (op == nullptr) faults_.AddUnknownOperator(node.op, node.name);
    const std::vector<absl::Status> faults =
        op != nullptr ? CheckNode(node, *op) : std::vector<absl::Status>();
    for (const absl::Status& fault : faults) faults_.Add(node.op, node.name, fault);
    if (op != nullptr && complete && faults.empty())
      return Convert(node, *op, std::move(inputs), scope, decisions);
    for (const OnnxAttribute& attribute : node.attributes) {
      if (const auto* graph = std::get_if<OnnxSubgraph>(&attribute.value))
        faults_.Add(node.op, node.name, WriteSubgraph(**graph, nullptr, scope).status());
    }
    return Faults::Reported();
  }

  absl::StatusOr<Values> Convert(const OnnxNode& node, const OnnxOperator& op, NodeInputs inputs,
                                 const Scope& scope, Decisions& decisions) {
    if (scope.opset < 1 && !node.op.starts_with("com."))
      return InvalidError("the model names no opset for it");
    for (const std::optional<TypedValue>& input : inputs) {
      if (input && !input->type.IsTensor() && !op.takes_sequences)
        return InvalidError("its inputs must be tensors");
    }
    HONE_ASSIGN_OR_RETURN(const std::optional<int> narrow, NarrowResultOf(node, inputs));
    const auto write_graph = [&](const OnnxGraph& graph, const Values& arguments) {
      absl::StatusOr<Values> outputs = WriteSubgraph(graph, &arguments, scope);
      builder_.SetSources({node.name});
      return outputs;
    };
    builder_.SetSources({node.name});
    NodeWriter writer(writer_, {known_, scope.opset, decisions, write_graph, kept_inputs_}, node,
                      std::move(inputs));
    const Mark mark(writer);
    const bool was_sound = faults_.empty();
    const ValueOr converted = op.convert(writer);
    if (node.op == "If" && was_sound && !faults_.empty()) {
      mark.Rewind(writer);
      return WriteFeasibleBranch(writer, faults_);
    }
    HONE_ASSIGN_OR_RETURN(const TypedValue result, converted);
    Values outputs(node.outputs.size());
    for (int i = 0; i < std::ssize(outputs); ++i) {
      if (node.outputs[i].empty()) continue;
      if (i >= std::max<int64_t>(std::ssize(result.type.fields()), result.type.IsTensor() ? 1 : 0))
        return InvalidError("it has no output ", i);
      HONE_ASSIGN_OR_RETURN(outputs[i], result.type.IsTensor() ? result : writer_.Field(result, i));
      outputs[i] = ConstantIfFixed(outputs[i]);
      outputs[i].narrow = narrow.value_or(result.narrow);
    }
    return outputs;
  }

  // As when a fixed size is picked from a shape that has others too.
  TypedValue ConstantIfFixed(const TypedValue& value) {
    if (writer_.symbol_count() == 0 || known_.IsKnown(value.id)) return value;
    const std::optional<Sizes> elements = known_.ElementsOf(value.id);
    if (!elements || !elements->IsFixed()) return value;
    return writer_.Constant(Array::FromInts(value.dtype(), value.shape(), elements->values()));
  }

  const OnnxModel& model_;
  std::set<std::string_view> optional_;
  ops::GraphBuilder builder_;
  NetworkWriter writer_{builder_};
  KnownValues known_{builder_};
  absl::node_hash_map<const OnnxGraph*, absl::StatusOr<std::vector<const OnnxNode*>>> orders_;
  int64_t node_count_ = 0;
  int version_count_ = 0;
  std::vector<std::string> kept_inputs_;
  Faults faults_;
};

}  // namespace

absl::StatusOr<Module> ImportOnnx(const OnnxModel& model, const LoadOptions& options,
                                  Refusals* refusals) {
  if (model.opset > kNewestOpset) {
    return UnsupportedError("the model uses opset ", model.opset, ", and hone knows those up to ",
                            kNewestOpset, "; export it for an older one");
  }
  if (model.outputs.empty()) return InvalidError("the model has no outputs");
  // An input that must be known now, such as a list of axes, cannot be left to the run.
  if (const auto optional = InputsWithDefaults(model);
      options.keeps_optional_inputs && !optional.empty()) {
    absl::StatusOr<Module> module = Importer(model, optional).Run(options);
    if (module.ok()) return module;
  }
  Importer importer(model, {});
  absl::StatusOr<Module> module = importer.Run(options);
  if (refusals != nullptr) *refusals = importer.faults().refusals();
  return module;
}

}  // namespace hone::frontend
