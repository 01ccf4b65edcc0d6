#include "compiler/frontend/input_shapes.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/tensor/array.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

std::string Describe(const Shape& shape) {
  return absl::StrCat("[", absl::StrJoin(shape, ","), "]");
}

std::string Describe(const DeclaredInput& input) {
  if (!input.dimensions) return absl::StrCat(input.name, " (any shape)");
  const auto append = [](std::string* out, const DeclaredDimension& dimension) {
    if (!dimension.symbol.empty()) return absl::StrAppend(out, dimension.symbol);
    absl::StrAppend(out, dimension.extent ? absl::StrCat(*dimension.extent) : "?");
  };
  return absl::StrCat(input.name, ":[", absl::StrJoin(*input.dimensions, ",", append), "]");
}

// Quotes `text` so that a shell passes it on unchanged.
std::string ShellQuoted(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    if (std::string_view("\"$`\\").find(letter) != std::string_view::npos) quoted += '\\';
    quoted += letter;
  }
  return quoted + '"';
}

class Resolver {
 public:
  explicit Resolver(std::span<const DeclaredInput> inputs)
      : inputs_(inputs), given_(inputs.size()) {
    for (size_t i = 0; i < inputs.size(); ++i) positions_.try_emplace(inputs[i].name, i);
  }

  // `source` says where the shapes come from. An input keeps the first shape that it is given.
  absl::Status Take(std::span<const NamedShape> shapes, std::string_view source) {
    for (const NamedShape& given : shapes) {
      const absl::Status status = Take(given);
      if (status.ok()) continue;
      std::vector<std::string> declared;
      for (const DeclaredInput& input : inputs_) declared.push_back(Describe(input));
      return InvalidError(source, " ", status.message(), "; the model's inputs are ",
                          declared.empty() ? "none" : absl::StrJoin(declared, " "));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Shape>> Finish() const {
    std::vector<Shape> shapes;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const DeclaredInput& input = inputs_[i];
      if (!given_[i] && !input.dimensions) {
        return InvalidError("the model does not state the rank of input '", input.name,
                            "'; give its shape, as in --input-shapes ",
                            ShellQuoted(absl::StrCat(input.name, ":[1,3]")));
      }
      shapes.push_back(given_[i] ? *given_[i] : Complete(*input.dimensions));
    }
    return shapes;
  }

 private:
  absl::Status Take(const NamedShape& given) {
    size_t position = 0;
    if (const auto found = positions_.find(given.name); found != positions_.end()) {
      position = found->second;
    } else if (!given.name.empty()) {
      return InvalidError("names '", given.name, "', which is not an input");
    } else if (inputs_.size() != 1) {
      return InvalidError("gives the shape ", Describe(given.shape), " with no name");
    }
    if (given_[position]) return absl::OkStatus();
    given_[position] = given.shape;
    const DeclaredInput& input = inputs_[position];
    absl::Status status = Match(input, given.shape);
    if (status.ok()) return status;
    return InvalidError("gives '", input.name, "' the shape ", Describe(given.shape), ", but ",
                        status.message());
  }

  absl::Status Match(const DeclaredInput& input, const Shape& shape) {
    if (!input.dimensions) return absl::OkStatus();
    if (input.dimensions->size() != shape.size()) {
      return InvalidError("its rank is ", input.dimensions->size());
    }
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const auto& [extent, symbol] = (*input.dimensions)[axis];
      if (symbol.empty()) {
        if (!extent || *extent == shape[axis]) continue;
        return InvalidError("its dimension ", axis, " is fixed at ", *extent);
      }
      symbols_.try_emplace(symbol, shape[axis]);
    }
    return absl::OkStatus();
  }

  Shape Complete(const std::vector<DeclaredDimension>& dimensions) const {
    Shape shape;
    for (const auto& [extent, symbol] : dimensions) {
      const auto fixed = symbols_.find(symbol);
      shape.push_back(fixed == symbols_.end() ? extent.value_or(-1) : fixed->second);
    }
    return shape;
  }

  std::span<const DeclaredInput> inputs_;
  absl::flat_hash_map<std::string_view, size_t> positions_;
  std::vector<std::optional<Shape>> given_;
  absl::flat_hash_map<std::string_view, int64_t> symbols_;
};

}  // namespace

std::map<std::string, Shape> LoadOptions::ShapesByName() const {
  std::map<std::string, Shape> shapes;
  for (const auto* given : {&input_shapes, &array_shapes}) {
    for (const auto& [name, shape] : *given) shapes.try_emplace(name, shape);
  }
  return shapes;
}

absl::StatusOr<std::vector<Shape>> ResolveInputShapes(std::span<const DeclaredInput> inputs,
                                                      const LoadOptions& options,
                                                      std::string_view flag) {
  Resolver resolver(inputs);
  HONE_RETURN_IF_ERROR(resolver.Take(options.input_shapes, flag));
  HONE_RETURN_IF_ERROR(resolver.Take(options.array_shapes, "the file of input arrays"));
  return resolver.Finish();
}

}  // namespace hone::frontend
