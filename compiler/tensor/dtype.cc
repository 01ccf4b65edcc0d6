#include "compiler/tensor/dtype.h"

#include <array>
#include <cstddef>

namespace hone {
namespace {

struct DTypeInfo {
  std::string_view name;
  int bytes;
};

// In the order of the enumeration.
constexpr std::array<DTypeInfo, 13> kDTypes = {{
    {"bool", 1},
    {"int8", 1},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"uint8", 1},
    {"uint16", 2},
    {"uint32", 4},
    {"uint64", 8},
    {"float16", 2},
    {"bfloat16", 2},
    {"float32", 4},
    {"float64", 8},
}};

}  // namespace

int64_t ByteWidth(DType type) { return kDTypes[static_cast<size_t>(type)].bytes; }

std::string_view DTypeName(DType type) { return kDTypes[static_cast<size_t>(type)].name; }

std::optional<DType> ParseDType(std::string_view name) {
  for (size_t i = 0; i < kDTypes.size(); ++i) {
    if (kDTypes[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

int64_t WrapInteger(DType type, int64_t value) {
  if (type == DType::kBool) return value != 0 ? 1 : 0;
  const int64_t unused_bits = 64 - 8 * ByteWidth(type);
  const uint64_t shifted = static_cast<uint64_t>(value) << unused_bits;
  return IsSigned(type) ? static_cast<int64_t>(shifted) >> unused_bits
                        : static_cast<int64_t>(shifted >> unused_bits);
}

}  // namespace hone
