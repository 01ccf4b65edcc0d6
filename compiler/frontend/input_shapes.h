// Settles the shapes of a model's inputs from what the model declares and what the user gives.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/tensor/array.h"

namespace hone::frontend {

struct NamedShape {
  std::string name;
  Shape shape;

  friend bool operator==(const NamedShape&, const NamedShape&) = default;
};

// Reads the value of --input-shapes, such as "x:[1,3,224,224] y:[1,8]".
absl::StatusOr<std::vector<NamedShape>> ParseInputShapes(std::string_view text);

// What the user says of a model's inputs.
struct LoadOptions {
  // From --input-shapes.
  std::vector<NamedShape> input_shapes = {};
  // From the arrays that the model is about to run on. `input_shapes` wins where both name an
  // input.
  std::vector<NamedShape> array_shapes = {};

  // The arrays themselves. A model may be specialised on those whose values decide its shapes.
  std::map<std::string, Array> arrays = {};

  // Whether an input that has a default stays one that callers may set. Only the VM can do that.
  bool keeps_optional_inputs = false;

  // Inputs that will be state, so that no caller sees their layout. A name may have one `*`.
  std::vector<std::string> kept_inputs = {};

  // The function of Relay text, or the signature of a TFLite model, to take for @main.
  std::string entry = {};
  // Whether it is for a microcontroller. Sizes then take their defaults, and bytes avoid floats.
  bool is_embedded = false;

  // Both kinds of shape together.
  std::map<std::string, Shape> ShapesByName() const;
};

// Fixed if it has only an extent, and open if it has none. Dimensions with the same symbol are
// equal unless they are given; an extent beside a symbol is its default.
struct DeclaredDimension {
  std::optional<int64_t> extent = std::nullopt;
  std::string symbol = {};
};

struct DeclaredInput {
  std::string name;
  // Absent if the model does not even state a rank.
  std::optional<std::vector<DeclaredDimension>> dimensions;
};

// The shape of each input, in order, with -1 for a dimension that stays open. Fails if `options`
// contradicts the model or leaves a rank open. `flag` is where `input_shapes` came from.
absl::StatusOr<std::vector<Shape>> ResolveInputShapes(std::span<const DeclaredInput> inputs,
                                                      const LoadOptions& options,
                                                      std::string_view flag = "--input-shapes");

}  // namespace hone::frontend
