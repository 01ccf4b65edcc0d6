// A table of a flatbuffer, whose fields are verified as they are read. Damage is a Refusal.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace hone::frontend::tflite {

// Fields have the numbers that their order in the schema gives them.
class Table {
 public:
  Table() = default;  // One that is absent, and so has no fields.
  static Table Root(std::string_view file);

  // One more than the number of the last field that it has.
  int FieldCount() const;

  // For int8_t, int32_t, uint32_t, uint64_t and float.
  template <typename T>
  T Get(int field, T fallback = 0) const;
  // For int32_t, int64_t and float.
  template <typename T>
  std::vector<T> List(int field) const;
  std::string_view Bytes(int field) const;
  std::string Text(int field) const;
  Table Inner(int field) const;
  std::vector<Table> Tables(int field) const;

 private:
  struct File;

  Table(std::shared_ptr<File> file, const uint8_t* start);
  // Null if the field is absent.
  const uint8_t* Follow(int field) const;

  std::shared_ptr<File> file_;
  const uint8_t* start_ = nullptr;
};

}  // namespace hone::frontend::tflite
