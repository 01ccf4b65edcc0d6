// Element types.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace hone {

enum class DType : uint8_t {
  kBool,  // Stored as one byte, 0 or 1.
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
};

// Loop variables, extents and tensor indices.
inline constexpr DType kIndexType = DType::kInt64;

constexpr bool IsFloat(DType type) { return type >= DType::kFloat16; }
constexpr bool IsSigned(DType type) { return type >= DType::kInt8 && type <= DType::kInt64; }
constexpr bool IsUnsigned(DType type) { return type >= DType::kUInt8 && type <= DType::kUInt64; }
constexpr bool IsInteger(DType type) { return IsSigned(type) || IsUnsigned(type); }

int64_t ByteWidth(DType type);

// Relay's spelling: "bool", "int8", "float32".
std::string_view DTypeName(DType type);
std::optional<DType> ParseDType(std::string_view name);

// Reduces `value` to the range of a boolean or integer type, as a conversion in C does.
// A uint64 is carried as its bit pattern.
int64_t WrapInteger(DType type, int64_t value);

}  // namespace hone
