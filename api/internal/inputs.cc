#include "api/internal/inputs.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/driver/host_memory.h"
#include "compiler/driver/verify/input_ranges.h"
#include "compiler/graph/type.h"
#include "support/random.h"
#include "support/status.h"

namespace hone::api {
namespace {

enum class Direction : uint8_t { kInput, kOutput };

// NumPy has no bfloat16, so float32 stands for it in files.
Array InTypeOf(const codegen::ModelTensor& tensor, Direction direction, const Array& array) {
  const bool converts =
      direction == Direction::kInput
          ? tensor.type == DType::kBFloat16 && array.type() == DType::kFloat32
          : IsFloat(tensor.type) && IsFloat(array.type()) && tensor.type != array.type();
  if (!converts) return array;
  Array converted(tensor.type, array.shape());
  for (int64_t i = 0; i < array.size(); ++i) converted.SetFloat(i, array.GetFloat(i));
  return converted;
}

absl::StatusOr<std::vector<Array>> Match(std::span<const codegen::ModelTensor> tensors,
                                         Direction direction,
                                         std::span<const frontend::NamedArray> given) {
  const std::string_view noun = direction == Direction::kInput ? "input" : "output";
  const std::string_view verb = direction == Direction::kInput ? "takes" : "gives";
  std::map<std::string_view, const Array*> unmatched;
  for (const auto& [name, array] : given) {
    unmatched[name.empty() && tensors.size() == 1 ? tensors.front().name : name] = &array;
  }
  std::vector<Array> arrays;
  std::vector<std::string> problems;
  for (const codegen::ModelTensor& tensor : tensors) {
    const Type expected = Type::Tensor(tensor.type, tensor.shape);
    const auto match = unmatched.extract(tensor.name);
    if (match.empty()) {
      problems.push_back(
          absl::StrCat("no array for the ", noun, " '", tensor.name, "', a ", ToString(expected)));
      continue;
    }
    arrays.push_back(InTypeOf(tensor, direction, *match.mapped()));
    if (const Type actual = Type::Of(arrays.back()); !Matches(actual, expected)) {
      problems.push_back(absl::StrCat("'", tensor.name, "' is ", ToString(actual),
                                      ", but the model ", verb, " ", ToString(expected)));
      if (actual.dtype() != tensor.type) {
        const DType saved = tensor.type == DType::kBFloat16 ? DType::kFloat32 : tensor.type;
        absl::StrAppend(&problems.back(), " (convert it with .astype(\"", DTypeName(saved), "\"))");
      }
    }
  }
  for (const auto& [name, array] : unmatched) {
    problems.push_back(name.empty() ? "the array has no name (save it with numpy.savez)"
                                    : absl::StrCat("the model has no ", noun, " '", name, "'"));
  }
  if (!problems.empty()) return InvalidError(absl::StrJoin(problems, "; "));
  return arrays;
}

}  // namespace

absl::StatusOr<std::vector<frontend::NamedArray>> ReadInputs(const RunningOptions& options) {
  if (options.input.empty()) return std::vector<frontend::NamedArray>();
  return frontend::ReadNpz(options.input);
}

std::vector<codegen::ModelTensor> InputsOf(const Module& module) {
  std::vector<codegen::ModelTensor> tensors;
  for (const Binding& parameter : module.main().parameters()) {
    tensors.push_back({.name = parameter.As<ParameterNode>()->name,
                       .type = parameter.type.dtype(),
                       .shape = parameter.type.shape()});
  }
  return tensors;
}

absl::StatusOr<std::vector<codegen::ModelTensor>> WithShapes(
    std::vector<codegen::ModelTensor> inputs, const std::vector<frontend::NamedShape>& shapes) {
  if (shapes.empty()) return inputs;
  std::vector<frontend::DeclaredInput> declared;
  for (const codegen::ModelTensor& input : inputs) {
    std::vector<frontend::DeclaredDimension> dimensions(input.shape.size());
    for (size_t axis = 0; axis < dimensions.size(); ++axis) {
      if (input.shape[axis] != HONE_ANY_SIZE) dimensions[axis].extent = input.shape[axis];
      if (!dimensions[axis].extent && axis < input.size_names.size())
        dimensions[axis].symbol = input.size_names[axis];
    }
    declared.push_back({input.name, std::move(dimensions)});
  }
  HONE_ASSIGN_OR_RETURN(const std::vector<Shape> resolved,
                        frontend::ResolveInputShapes(declared, {.input_shapes = shapes}));
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i].shape = resolved[i];
  return inputs;
}

std::vector<IntegerRange> SeedsOf(const Module& module) {
  std::vector<IntegerRange> seeds;
  for (const driver::InputRanges& ranges : driver::FindInputRanges(module.main()))
    seeds.push_back(ranges.plain);
  return seeds;
}

absl::StatusOr<std::vector<Array>> ChooseInputs(const RunningOptions& options,
                                                std::span<const codegen::ModelTensor> inputs,
                                                std::span<const IntegerRange> seeds,
                                                std::span<const frontend::NamedArray> given) {
  const bool seeded = options.input.empty();
  absl::StatusOr<std::vector<Array>> arrays =
      seeded ? SeededInputs(inputs, seeds) : MatchInputs(inputs, given);
  HONE_RETURN_IF_ERROR(At(seeded ? options.model : options.input, arrays.status()));
  return arrays;
}

absl::StatusOr<std::vector<Array>> MatchInputs(std::span<const codegen::ModelTensor> inputs,
                                               std::span<const frontend::NamedArray> given) {
  return Match(inputs, Direction::kInput, given);
}

absl::StatusOr<std::vector<Array>> MatchOutputs(std::span<const codegen::ModelTensor> outputs,
                                                std::span<const frontend::NamedArray> given) {
  return Match(outputs, Direction::kOutput, given);
}

absl::StatusOr<std::vector<Array>> SeededInputs(std::span<const codegen::ModelTensor> inputs,
                                                std::span<const IntegerRange> seeds,
                                                double least_float) {
  int64_t bytes = 0;
  for (const codegen::ModelTensor& input : inputs) {
    if (input.IsOpen()) {
      return InvalidError("input '", input.name, "' is ",
                          ToString(Type::Tensor(input.type, input.shape)),
                          "; give its sizes with --input-shapes, or an array with -i");
    }
    bytes += ElementCount(input.shape) * ByteWidth(input.type);
    HONE_RETURN_IF_ERROR(
        At(absl::StrCat("input '", input.name, "'"), driver::CheckFitsInMemory(bytes)));
  }
  Random random(0);
  std::vector<Array> arrays;
  for (const codegen::ModelTensor& input : inputs) {
    IntegerRange range = arrays.size() < seeds.size() ? seeds[arrays.size()] : IntegerRange();
    range.most = std::max(range.least, range.most);
    Array& array = arrays.emplace_back(input.type, input.shape);
    for (int64_t i = 0, size = array.size(); i < size; ++i) {
      if (IsFloat(input.type)) {
        array.SetFloat(i, random.Uniform(least_float, 1));
      } else {
        array.SetInt(i, DrawInteger(range, random));
      }
    }
  }
  return arrays;
}

absl::StatusOr<std::vector<Array>> ReadExpected(const std::string& path,
                                                std::span<const codegen::ModelTensor> outputs) {
  if (path.empty()) return std::vector<Array>();
  HONE_ASSIGN_OR_RETURN(const std::vector<frontend::NamedArray> given, frontend::ReadNpz(path));
  absl::StatusOr<std::vector<Array>> arrays = MatchOutputs(outputs, given);
  HONE_RETURN_IF_ERROR(At(path, arrays.status()));
  return arrays;
}

}  // namespace hone::api
