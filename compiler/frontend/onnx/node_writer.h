// What an operator's converter sees of its node, and writes its meaning with.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/frontend/network_writer.h"
#include "compiler/frontend/onnx/known_values.h"
#include "compiler/frontend/onnx/model.h"
#include "compiler/graph/attributes.h"
#include "compiler/ops/graph_builder.h"
#include "compiler/tensor/array.h"
#include "support/status.h"

namespace hone {

// The node has passed CheckNode, so its required inputs are there and its attributes have the kinds
// that its operator lists.
class NodeWriter : public NetworkWriter {
 public:
  NodeWriter(GraphBuilder& builder, KnownValues& known, const OnnxNode& node, int64_t opset,
             std::vector<std::optional<TypedValue>> inputs)
      : NetworkWriter(builder),
        known_(known),
        node_(node),
        opset_(opset),
        inputs_(std::move(inputs)) {}

  int64_t opset() const { return opset_; }
  int input_count() const { return static_cast<int>(inputs_.size()); }
  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool HasInput(int index) const { return index < input_count() && inputs_[index].has_value(); }
  const TypedValue& input(int index) const { return *inputs_[index]; }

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
  int64_t Int(std::string_view name, int64_t fallback) const { return Get(name, fallback); }
  bool Flag(std::string_view name, bool fallback = false) const {
    return Int(name, fallback ? 1 : 0) != 0;
  }
  double Float(std::string_view name, double fallback) const { return Get(name, fallback); }
  std::string String(std::string_view name, const std::string& fallback) const {
    return Get(name, fallback);
  }
  Ints IntList(std::string_view name, const Ints& fallback) const { return Get(name, fallback); }
  // The attribute "axis", as an axis of the first input that is not negative.
  absl::StatusOr<int64_t> Axis(int64_t fallback) const;

  // For the inputs whose values decide a shape. `name` is the specification's for the input.
  bool IsKnown(int index) { return known_.IsKnown(input(index).id); }
  absl::StatusOr<Array> KnownInput(int index, std::string_view name);
  // Many lists were attributes before they became inputs. This takes either, and needs one unless
  // there is a fallback.
  absl::StatusOr<Ints> KnownInts(int index, std::string_view name,
                                 std::optional<Ints> fallback = std::nullopt);

 private:
  template <typename T>
  T Get(std::string_view name, const T& fallback) const {
    const T* value = Find<T>(name);
    return value != nullptr ? *value : fallback;
  }

  KnownValues& known_;
  const OnnxNode& node_;
  int64_t opset_;
  std::vector<std::optional<TypedValue>> inputs_;
};

// Counts a negative axis from the end. A list may not repeat an axis.
absl::StatusOr<int64_t> ResolveOnnxAxis(int64_t axis, int64_t rank);
absl::StatusOr<Ints> ResolveOnnxAxes(Ints axes, int64_t rank);

// The product of shape[begin:end].
int64_t ExtentProduct(const Shape& shape, int64_t begin, int64_t end);

// "[2,3]".
std::string ListText(const Ints& values);

}  // namespace hone
