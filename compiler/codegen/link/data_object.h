// Writes an object file that holds only constant data, with pointers in it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "compiler/target/target.h"

namespace hone::codegen {

// Values keep this machine's layout, which every target shares: 64-bit and little-endian.
template <typename T>
std::string_view BytesOf(std::span<const T> values) {
  static_assert(std::has_unique_object_representations_v<T>, "padding would vary from run to run");
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

// Places are offsets from the start of the data.
class DataObject {
 public:
  template <typename T>
  size_t Add(const T& value) {
    return AddBytes(BytesOf<T>({&value, 1}));
  }
  template <typename T>
  size_t AddArray(const std::vector<T>& values) {
    return AddBytes(BytesOf<T>(values));
  }
  size_t AddString(const std::string& text) { return AddBytes({text.c_str(), text.size() + 1}); }

  // Makes the pointer at `place` point at another place, or at another object's symbol.
  void Point(size_t place, size_t target) { pointers_.push_back({place, target, ""}); }
  void PointAtSymbol(size_t place, std::string_view symbol, size_t offset = 0) {
    pointers_.push_back({place, offset, std::string(symbol)});
  }

  // A note whose owner is hone.
  void AddNote(uint32_t type, std::string_view content);

  // The ELF file, which defines `symbol` at `place`.
  std::string Finish(std::string_view symbol, size_t place, Architecture architecture) const;

 private:
  struct Pointer {
    size_t place;
    size_t target;
    std::string symbol;
  };

  size_t AddBytes(std::string_view bytes);

  std::string data_;
  std::string notes_;
  std::vector<Pointer> pointers_;
};

}  // namespace hone::codegen
