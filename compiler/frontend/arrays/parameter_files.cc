#include "compiler/frontend/arrays/parameter_files.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>

#include "compiler/graph/text/metadata.h"
#include "compiler/graph/type.h"
#include "nlohmann/json.hpp"
#include "support/status.h"

namespace hone::frontend {
namespace {

using Arrays = std::vector<NamedArray>;

std::optional<uint64_t> TakeWord(std::string_view& bytes) {
  uint64_t word = 0;
  if (bytes.size() < sizeof word) return std::nullopt;
  std::memcpy(&word, bytes.data(), sizeof word);
  bytes.remove_prefix(sizeof word);
  return word;
}

absl::Status CutShort() { return InvalidError("the file is damaged or cut short"); }

// After its first word.
absl::StatusOr<Arrays> ReadTvmParameters(std::string_view bytes) {
  TakeWord(bytes);
  const std::optional<uint64_t> count = TakeWord(bytes);
  Arrays arrays;
  while (arrays.size() < count) {
    const std::optional<uint64_t> length = TakeWord(bytes);
    if (!length || *length > bytes.size()) return CutShort();
    arrays.push_back({std::string(bytes.substr(0, *length))});
    bytes.remove_prefix(*length);
  }
  if (!count || TakeWord(bytes) != count) return CutShort();
  for (auto& [name, array] : arrays) {
    absl::StatusOr<Array> tensor = TakeTensor(bytes);
    HONE_RETURN_IF_ERROR(At(absl::StrCat("'", name, "'"), tensor.status()));
    array = *std::move(tensor);
  }
  return arrays;
}

absl::StatusOr<Array> ReadSafetensor(const nlohmann::json& entry, std::string_view data) {
  constexpr auto kNames = std::to_array<std::string_view>(  // By DType.
      {"BOOL", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "F16", "BF16", "F32", "F64"});
  const auto numbers = [&](const char* key) -> std::optional<Shape> {
    const auto list = entry.find(key);
    if (list == entry.end() || !list->is_array() ||
        !std::ranges::all_of(*list, &nlohmann::json::is_number_unsigned))
      return std::nullopt;
    return list->get<Shape>();
  };
  const std::optional<Shape> shape = numbers("shape");
  const Shape range = numbers("data_offsets").value_or(Shape());
  if (!shape || range.size() != 2 || !entry.contains("dtype") || !entry["dtype"].is_string())
    return CutShort();
  const auto* name = std::ranges::find(kNames, entry["dtype"].get<std::string>());
  if (name == kNames.end())
    return UnsupportedError("its type ", entry["dtype"].dump(), " is not supported");
  const auto type = static_cast<DType>(name - kNames.begin());
  HONE_RETURN_IF_ERROR(Type::Tensor(type, *shape).Check());
  if (range[0] < 0 || range[1] < range[0] || range[1] > std::ssize(data) ||
      range[1] - range[0] != ElementCount(*shape) * ByteWidth(type))
    return CutShort();
  Array array(type, *shape);
  std::memcpy(array.mutable_data(), data.data() + range[0], array.byte_size());
  for (int64_t i = 0; type == DType::kBool && i < array.size(); ++i)
    array.SetInt(i, array.GetInt(i));
  return array;
}

absl::StatusOr<Arrays> ReadSafetensors(uint64_t header_bytes, std::string_view bytes) {
  const auto header =
      nlohmann::json::parse(bytes.substr(0, header_bytes), nullptr, /*allow_exceptions=*/false);
  if (header_bytes > bytes.size() || !header.is_object()) return CutShort();
  Arrays arrays;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    absl::StatusOr<Array> array = ReadSafetensor(entry, bytes.substr(header_bytes));
    HONE_RETURN_IF_ERROR(At(absl::StrCat("'", name, "'"), array.status()));
    arrays.push_back({name, *std::move(array)});
  }
  return arrays;
}

}  // namespace

absl::StatusOr<Arrays> ReadParameters(const std::string& path) {
  HONE_ASSIGN_OR_RETURN(const FileContents file, ReadFile(path));
  std::string_view bytes = file.bytes;
  const uint64_t first = TakeWord(bytes).value_or(0);
  const bool is_safetensors = bytes.starts_with('{') && first >> 32U == 0;
  absl::StatusOr<Arrays> arrays = first == kTvmParametersMagic ? ReadTvmParameters(bytes)
                                  : is_safetensors             ? ReadSafetensors(first, bytes)
                                                               : ReadArrays(file);
  HONE_RETURN_IF_ERROR(At(path, arrays.status()));
  return arrays;
}

}  // namespace hone::frontend
