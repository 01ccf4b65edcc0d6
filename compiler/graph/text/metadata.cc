#include "compiler/graph/text/metadata.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "compiler/graph/type.h"
#include "nlohmann/json.hpp"
#include "support/status.h"

namespace hone {
namespace {

using Json = nlohmann::json;

constexpr uint64_t kTensorMagic = 0xDD5E40F096B4A13F;
constexpr std::string_view kConstantKey = "relay.Constant";

// DLPack's type codes.
enum TypeCode : uint8_t { kSigned = 0, kUnsigned = 1, kFloat = 2, kBFloat = 4 };

// Then come the dimensions and the byte count, as int64, and the elements.
struct TensorHeader {
  uint64_t magic = kTensorMagic;
  uint64_t reserved = 0;
  int32_t device_type = 1;  // The CPU.
  int32_t device_id = 0;
  int32_t rank = 0;
  uint8_t code = 0;
  uint8_t bits = 0;
  uint16_t lanes = 1;
};
static_assert(sizeof(TensorHeader) == 32 && std::endian::native == std::endian::little);

TypeCode CodeOf(DType type) {
  if (IsFloat(type)) return type == DType::kBFloat16 ? kBFloat : kFloat;
  return IsSigned(type) ? kSigned : kUnsigned;
}

uint8_t BitsOf(DType type) { return type == DType::kBool ? 1 : 8 * ByteWidth(type); }

std::optional<DType> TypeOf(const TensorHeader& header) {
  for (int i = 0; i <= static_cast<int>(DType::kFloat64); ++i) {
    const auto type = static_cast<DType>(i);
    if (header.code == CodeOf(type) && header.bits == BitsOf(type) && header.lanes == 1)
      return type;
  }
  return std::nullopt;
}

template <typename T>
void Put(const T& value, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <typename T>
bool Take(std::string_view& bytes, T& value) {
  if (bytes.size() < sizeof value) return false;
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  bytes.remove_prefix(sizeof value);
  return true;
}

std::string EncodeTensor(const Array& array) {
  std::string bytes;
  Put(TensorHeader{.rank = static_cast<int32_t>(array.shape().size()),
                   .code = CodeOf(array.type()),
                   .bits = BitsOf(array.type())},
      bytes);
  for (const int64_t dimension : array.shape()) Put(dimension, bytes);
  Put(array.byte_size(), bytes);
  bytes.append(reinterpret_cast<const char*>(array.data()), array.byte_size());
  return absl::Base64Escape(bytes);
}

absl::StatusOr<Array> DecodeTensor(const Json& entry) {
  std::string decoded;
  if (!entry.is_string() || !absl::Base64Unescape(entry.get_ref<const std::string&>(), &decoded)) {
    return InvalidError("it is not base64");
  }
  std::string_view bytes = decoded;
  absl::StatusOr<Array> tensor = TakeTensor(bytes);
  return tensor.ok() && !bytes.empty() ? InvalidError("it has bytes to spare") : tensor;
}

// These give null for what is missing or of another kind, and null has no items.

const Json& Null() {
  static const Json& null = *new Json();
  return null;
}

const Json& Member(const Json& object, std::string_view key) {
  const auto member = object.find(key);
  return member == object.end() ? Null() : *member;
}

const Json& ListMember(const Json& object, std::string_view key) {
  const Json& list = Member(object, key);
  return list.is_array() ? list : Null();
}

// TVM writes some indices as numbers, and some as strings.
std::optional<size_t> IndexInto(size_t size, const Json& index) {
  size_t value = size;
  if (index.is_number_unsigned()) value = index.get<size_t>();
  if (index.is_string() && !absl::SimpleAtoi(index.get_ref<const std::string&>(), &value)) {
    return std::nullopt;
  }
  return value < size ? std::optional(value) : std::nullopt;
}

const Json& NodeAt(const Json& document, const Json& index) {
  const Json& nodes = ListMember(document, "nodes");
  const std::optional<size_t> position = IndexInto(nodes.size(), index);
  return position ? nodes[*position] : Null();
}

const Json& ConstantIndices(const Json& document) {
  const Json& root = NodeAt(document, Member(document, "root"));
  const Json& keys = ListMember(root, "keys");
  const Json& values = ListMember(root, "data");
  for (size_t i = 0; i < std::min(keys.size(), values.size()); ++i) {
    if (keys[i] == kConstantKey) return ListMember(NodeAt(document, values[i]), "data");
  }
  return Null();
}

}  // namespace

absl::StatusOr<Array> TakeTensor(std::string_view& bytes) {
  TensorHeader header;
  if (!Take(bytes, header) || header.magic != kTensorMagic || header.rank < 0 ||
      header.rank > kMaxRank) {
    return InvalidError("it does not start as a tensor does");
  }
  const std::optional<DType> type = TypeOf(header);
  if (!type) return UnsupportedError("its element type is not supported");
  Shape shape(header.rank);
  int64_t byte_count = 0;
  if (!std::ranges::all_of(shape, [&](int64_t& size) { return Take(bytes, size); }) ||
      !Take(bytes, byte_count)) {
    return InvalidError("it is cut short");
  }
  HONE_RETURN_IF_ERROR(Type::Tensor(*type, shape).Check());
  if (byte_count != ElementCount(shape) * ByteWidth(*type) || byte_count > std::ssize(bytes)) {
    return InvalidError("its ", bytes.size(), " bytes do not make a ",
                        ToString(Type::Tensor(*type, shape)));
  }
  Array array(*type, std::move(shape));
  std::memcpy(array.mutable_data(), bytes.data(), byte_count);
  bytes.remove_prefix(byte_count);
  if (*type == DType::kBool) {
    for (int64_t i = 0; i < byte_count; ++i) array.SetInt(i, array.GetInt(i));
  }
  return array;
}

absl::StatusOr<std::vector<Array>> ParseMetadata(std::string_view json) {
  const Json document = Json::parse(json, nullptr, /*allow_exceptions=*/false);
  if (!document.is_object()) {
    return InvalidError("the metadata is not valid JSON; the file may be cut short");
  }
  std::vector<Array> tensors;
  for (const Json& entry : ListMember(document, "b64ndarrays")) {
    absl::StatusOr<Array> tensor = DecodeTensor(entry);
    if (!tensor.ok()) {
      return At(absl::StrCat("tensor ", tensors.size(), " of the metadata"), tensor.status());
    }
    tensors.push_back(*std::move(tensor));
  }
  std::vector<Array> constants;
  for (const Json& index : ConstantIndices(document)) {
    const std::optional<size_t> tensor =
        IndexInto(tensors.size(), Member(Member(NodeAt(document, index), "attrs"), "data"));
    if (!tensor) {
      return InvalidError("constant ", constants.size(), " of the metadata names no tensor");
    }
    constants.push_back(tensors[*tensor]);
  }
  return constants;
}

void AppendMetadata(std::span<const Array> constants, std::string& out) {
  // Nodes refer to each other by position. These five come before the constants.
  Json nodes = Json::parse(R"([
    {"type_key": ""},
    {"type_key": "Map", "keys": ["relay.Constant"], "data": [2]},
    {"type_key": "Array", "data": []},
    {"type_key": "VirtualDevice", "attrs":
      {"device_type_int": "-1", "memory_scope": "4", "target": "0", "virtual_device_id": "-1"}},
    {"type_key": "runtime.String"}])");
  Json document = {{"root", 1}, {"attrs", {{"tvm_version", "0.19.0"}}}};
  Json& tensors = document["b64ndarrays"] = Json::array();
  for (const Array& constant : constants) {
    nodes[2]["data"].push_back(nodes.size());
    nodes.push_back({{"type_key", kConstantKey},
                     {"attrs",
                      {{"data", absl::StrCat(tensors.size())},
                       {"_checked_type_", "0"},
                       {"span", "0"},
                       {"virtual_device_", "3"}}}});
    tensors.push_back(EncodeTensor(constant));
  }
  document["nodes"] = std::move(nodes);
  absl::StrAppend(&out, document.dump(2), "\n");
}

}  // namespace hone
