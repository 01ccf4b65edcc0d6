// What an operator's converter sees of its node, and writes its meaning with.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/frontend/formulas/formula_writer.h"
#include "compiler/frontend/formulas/known_values.h"
#include "compiler/frontend/formulas/term.h"
#include "compiler/frontend/onnx/model.h"
#include "compiler/graph/attributes.h"
#include "compiler/tensor/array.h"
#include "support/status.h"

namespace hone::frontend {

using NodeInputs = std::vector<std::optional<TypedValue>>;

// The answers that a node has been given to Decide, and the question that it asked beyond those.
struct Decisions {
  std::vector<bool> given;
  size_t taken = 0;
  std::optional<TypedValue> wanted = {};
};

// The node has passed CheckNode, so its required inputs are there and its attributes have the kinds
// that its operator lists.
class NodeWriter : public FormulaWriter {
 public:
  struct Context {
    KnownValues& known;
    int64_t opset;
    Decisions& decisions;
    // Writes one of the node's subgraphs on these inputs, and gives its outputs.
    absl::FunctionRef<absl::StatusOr<Values>(const OnnxGraph&, const Values&)> write_graph;
    std::span<const std::string> kept_inputs = {};  // As in LoadOptions.
  };

  NodeWriter(const NetworkWriter& writer, const Context& context, const OnnxNode& node,
             NodeInputs inputs)
      : FormulaWriter(writer, context.known),
        context_(context),
        node_(node),
        inputs_(std::move(inputs)) {}

  const std::string& op() const { return node_.op; }
  int64_t opset() const { return context_.opset; }
  bool IsKept(int input) const;
  Decisions& decisions() const { return context_.decisions; }
  int input_count() const { return static_cast<int>(inputs_.size()); }
  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool HasInput(int index) const { return index < input_count() && inputs_[index].has_value(); }
  bool HasOutput(int index) const {
    return index < output_count() && !node_.outputs[index].empty();
  }
  const TypedValue& input(int index) const { return *inputs_[index]; }
  void SetInput(int index, TypedValue value) { inputs_[index] = std::move(value); }

  // A failure if the input is omitted.
  Term In(int index);
  Term InOr(int index, const ValueOr& fallback) {
    return HasInput(index) ? In(index) : Of(fallback);
  }
  // An omitted input passes.
  absl::Status ExpectRank(int index, int64_t least,
                          std::optional<int64_t> most = std::nullopt) const;

  // Null if the node has no such attribute.
  template <typename T>
  const T* Find(std::string_view name) const {
    for (const OnnxAttribute& attribute : node_.attributes) {
      if (attribute.name == name) return std::get_if<T>(&attribute.value);
    }
    return nullptr;
  }
  template <typename T>
  absl::StatusOr<T> Require(std::string_view name) const {
    if (const T* value = Find<T>(name)) return *value;
    return InvalidError("it lacks the attribute '", name, "'");
  }
  template <typename T>
  T Get(std::string_view name, const T& fallback) const {
    const T* value = Find<T>(name);
    return value != nullptr ? *value : fallback;
  }
  int64_t Int(std::string_view name, int64_t fallback) const { return Get(name, fallback); }
  bool Flag(std::string_view name, bool fallback = false) const {
    return Int(name, fallback ? 1 : 0) != 0;
  }
  double Float(std::string_view name, double fallback) const { return Get(name, fallback); }
  std::string String(std::string_view name, const std::string& fallback) const {
    return Get(name, fallback);
  }
  Ints IntList(std::string_view name, const Ints& fallback) const { return Get(name, fallback); }
  // An integer from 1 to 2^31 - 1, which is required unless there is a fallback.
  absl::StatusOr<int64_t> Positive(std::string_view name,
                                   std::optional<int64_t> fallback = std::nullopt) const;
  absl::StatusOr<DType> ElementType(std::string_view name, DType fallback) const;
  // The attribute "axis", as an axis of the first input that is not negative.
  absl::StatusOr<int64_t> Axis(int64_t fallback) const;

  // For the inputs whose values must be known now. `name` is the specification's for the input.
  bool IsKnown(int index) const { return known().IsKnown(input(index).id); }
  absl::StatusOr<Array> KnownInput(int index, std::string_view name);
  // Many lists were attributes before they became inputs. This takes either, and needs one unless
  // there is a fallback.
  absl::StatusOr<Ints> KnownInts(int index, std::string_view name,
                                 std::optional<Ints> fallback = std::nullopt);
  // The same for integers that may be left to the run.
  absl::StatusOr<Sizes> SizeList(int index, std::string_view name,
                                 std::optional<Sizes> fallback = std::nullopt);
  absl::StatusOr<Size> OneSize(int index, std::string_view name,
                               std::optional<Size> fallback = std::nullopt);

  absl::StatusOr<Values> WriteGraph(const OnnxGraph& graph, const Values& inputs) const {
    return context_.write_graph(graph, inputs);
  }

  // The first output of another operator, with these attributes and then the node's own.
  Term As(std::string_view op, const std::vector<ValueOr>& inputs,
          std::vector<OnnxAttribute> attributes = {});

 private:
  Context context_;
  const OnnxNode& node_;
  NodeInputs inputs_;
};

// For a condition on which a rank depends. If only the run knows it, this fails, and the node is
// then converted again in a version of the graph for each answer. See versions.h.
absl::StatusOr<bool> Decide(NodeWriter& node, const ValueOr& condition);

}  // namespace hone::frontend
