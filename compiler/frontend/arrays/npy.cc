#include "compiler/frontend/arrays/npy.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

constexpr size_t kMaxRank = 64;  // NumPy's own limit.
constexpr size_t kHeaderAlignment = 64;

struct Header {
  DType type = DType::kFloat32;
  bool big_endian = false;
  bool column_major = false;
  Shape shape;
};

// Such as "f4".
std::string TypeCode(DType type) {
  std::string_view kind = "b";
  if (IsFloat(type)) kind = "f";
  if (IsInteger(type)) kind = IsSigned(type) ? "i" : "u";
  return absl::StrCat(kind, ByteWidth(type));
}

std::optional<DType> ParseTypeCode(std::string_view code) {
  for (int i = 0; i <= static_cast<int>(DType::kFloat64); ++i) {
    const auto type = static_cast<DType>(i);
    if (type != DType::kBFloat16 && TypeCode(type) == code) return type;
  }
  return std::nullopt;
}

// What follows `key` and `opening`, up to `closing`.
std::optional<std::string_view> Field(std::string_view dictionary, std::string_view key,
                                      std::string_view opening, std::string_view closing) {
  const std::string prefix = absl::StrCat("'", key, "':", opening);
  const size_t start = dictionary.find(prefix);
  if (start == std::string_view::npos) return std::nullopt;
  dictionary.remove_prefix(start + prefix.size());
  const size_t end = dictionary.find_first_of(closing);
  if (end == std::string_view::npos) return std::nullopt;
  return dictionary.substr(0, end);
}

// The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
absl::StatusOr<Header> ParseHeader(std::string text) {
  std::erase_if(text, absl::ascii_isspace);
  std::ranges::replace(text, '"', '\'');
  if (Field(text, "descr", "[", "]")) {
    return UnsupportedError("it holds records; save each field as an array of its own");
  }
  absl::Status damaged = InvalidError("its .npy header is damaged");
  auto code = Field(text, "descr", "'", "'");
  const auto order = Field(text, "fortran_order", "", ",}");
  const auto extents = Field(text, "shape", "(", ")");
  if (!code || !extents || (order != "True" && order != "False")) return damaged;

  Header header = {.big_endian = code->starts_with('>'), .column_major = order == "True"};
  if (code->find_first_of("<>|=") == 0) code->remove_prefix(1);
  const std::optional<DType> type = ParseTypeCode(*code);
  if (!type) {
    return UnsupportedError("its elements have NumPy's type '", absl::CEscape(code->substr(0, 32)),
                            "'; save booleans, integers or floats of up to 64 bits");
  }
  header.type = *type;
  for (const std::string_view digits : absl::StrSplit(*extents, ',', absl::SkipEmpty())) {
    int64_t extent = 0;
    // Python 2 wrote an L after long integers.
    if (!absl::SimpleAtoi(absl::StripSuffix(digits, "L"), &extent) || extent < 0) return damaged;
    if (header.shape.size() == kMaxRank) return damaged;
    header.shape.push_back(extent);
  }
  return header;
}

// Nothing if the size overflows, or would but for an extent of 0.
std::optional<int64_t> ByteSize(const Header& header) {
  int64_t bytes = ByteWidth(header.type);
  for (const int64_t extent : header.shape) {
    if (extent != 0 && __builtin_mul_overflow(bytes, extent, &bytes)) return std::nullopt;
  }
  return std::ranges::count(header.shape, 0) == 0 ? bytes : 0;
}

// To row-major and little-endian, with booleans that are 0 or 1.
Array Convert(const Header& header, std::string_view source) {
  Array array(header.type, header.shape);
  const Shape& shape = header.shape;
  const int64_t width = ByteWidth(header.type);
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  for (int64_t i = 0, size = array.size(); i < size; ++i) {
    int64_t position = header.column_major ? 0 : i;
    for (int64_t rest = i, axis = 0; header.column_major && rest != 0; rest /= shape[axis++]) {
      position += rest % shape[axis] * strides[axis];
    }
    std::byte* element = array.mutable_data() + position * width;
    std::memcpy(element, &source[i * width], width);
    if (header.big_endian) std::reverse(element, element + width);
    if (header.type == DType::kBool && *element != std::byte{0}) *element = std::byte{1};
  }
  return array;
}

}  // namespace

absl::StatusOr<Array> ParseNpy(std::string_view bytes, const std::shared_ptr<const void>& owner) {
  absl::Status truncated = InvalidError("it is truncated");
  if (!absl::ConsumePrefix(&bytes, kNpyMagic)) return InvalidError("it is not a NumPy array");
  if (bytes.size() < 2 + sizeof(uint32_t)) return truncated;
  const int version = static_cast<uint8_t>(bytes[0]);
  if (version < 1 || version > 3) {
    return UnsupportedError("it has version ", version, " of the .npy format; hone reads 1 to 3");
  }
  uint32_t header_bytes = 0;
  const size_t length_bytes = version == 1 ? 2 : 4;
  std::memcpy(&header_bytes, bytes.data() + 2, length_bytes);
  bytes.remove_prefix(2 + length_bytes);
  if (bytes.size() < header_bytes) return truncated;
  HONE_ASSIGN_OR_RETURN(const Header header,
                        ParseHeader(std::string(bytes.substr(0, header_bytes))));
  bytes.remove_prefix(header_bytes);

  const std::optional<int64_t> size = ByteSize(header);
  if (!size || *size > std::ssize(bytes)) {
    return InvalidError("it is truncated: ", bytes.size(), " bytes are too few for shape [",
                        absl::StrJoin(header.shape, ", "), "] of ", DTypeName(header.type));
  }
  const bool is_aligned = reinterpret_cast<uintptr_t>(bytes.data()) % ByteWidth(header.type) == 0;
  if (header.big_endian || header.column_major || header.type == DType::kBool || !is_aligned) {
    return Convert(header, bytes);
  }
  return Array(header.type, header.shape, bytes.data(), owner);
}

std::string NpyHeader(const Array& array) {
  std::string text =
      absl::StrCat("{'descr': '", ByteWidth(array.type()) == 1 ? "|" : "<", TypeCode(array.type()),
                   "', 'fortran_order': False, 'shape': (", absl::StrJoin(array.shape(), ", "),
                   array.shape().size() == 1 ? "," : "", "), }");
  const size_t unpadded = kNpyMagic.size() + 4 + text.size() + 1;
  text.append(-unpadded % kHeaderAlignment, ' ').push_back('\n');
  const std::string version_and_length = {1, 0, static_cast<char>(text.size() % 256),
                                          static_cast<char>(text.size() / 256)};
  return absl::StrCat(kNpyMagic, version_and_length, text);
}

}  // namespace hone::frontend
