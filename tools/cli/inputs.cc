#include "tools/cli/inputs.h"

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/driver/host_memory.h"
#include "compiler/graph/type.h"
#include "support/random.h"
#include "support/status.h"

namespace hone {
namespace {

// NumPy has no bfloat16, so float32 stands for it in files.
Array InTypeOf(const ModelTensor& input, const Array& array) {
  if (input.type != DType::kBFloat16 || array.type() != DType::kFloat32) return array;
  Array narrowed(input.type, array.shape());
  for (int64_t i = 0; i < array.size(); ++i) narrowed.SetFloat(i, array.GetFloat(i));
  return narrowed;
}

}  // namespace

absl::StatusOr<std::vector<Array>> MatchInputs(std::span<const ModelTensor> inputs,
                                               std::span<const NamedArray> given) {
  std::map<std::string_view, const Array*> unmatched;
  for (const auto& [name, array] : given) {
    unmatched[name.empty() && inputs.size() == 1 ? inputs.front().name : name] = &array;
  }
  std::vector<Array> arrays;
  std::vector<std::string> problems;
  for (const ModelTensor& input : inputs) {
    const Type expected = Type::Tensor(input.type, input.shape);
    const auto match = unmatched.extract(input.name);
    if (match.empty()) {
      problems.push_back(
          absl::StrCat("no array for the input '", input.name, "', a ", ToString(expected)));
      continue;
    }
    arrays.push_back(InTypeOf(input, *match.mapped()));
    if (const Type actual = Type::Of(arrays.back()); actual != expected) {
      problems.push_back(absl::StrCat("'", input.name, "' is ", ToString(actual),
                                      ", but the model takes ", ToString(expected)));
    }
  }
  for (const auto& [name, array] : unmatched) {
    problems.push_back(name.empty() ? "the array has no name (save it with numpy.savez)"
                                    : absl::StrCat("the model has no input '", name, "'"));
  }
  if (!problems.empty()) return InvalidError(absl::StrJoin(problems, "; "));
  return arrays;
}

absl::StatusOr<std::vector<Array>> SeededInputs(std::span<const ModelTensor> inputs) {
  int64_t bytes = 0;
  for (const ModelTensor& input : inputs) {
    bytes += ElementCount(input.shape) * ByteWidth(input.type);
    HONE_RETURN_IF_ERROR(At(absl::StrCat("input '", input.name, "'"), CheckFitsInMemory(bytes)));
  }
  Random random(0);
  std::vector<Array> arrays;
  for (const ModelTensor& input : inputs) {
    arrays.push_back(RandomArray(input.type, input.shape, random));
  }
  return arrays;
}

}  // namespace hone
