#include "compiler/frontend/tflite/table.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "compiler/frontend/formulas/refusal.h"
#include "flatbuffers/flatbuffers.h"

namespace hone::frontend::tflite {
namespace {

void ExpectIntact(bool holds) {
  Expect(holds, "the file is damaged or truncated; download or convert it again");
}

const flatbuffers::Table& TableAt(const uint8_t* start) {
  return *reinterpret_cast<const flatbuffers::Table*>(start);
}

flatbuffers::voffset_t SlotOf(int field) {
  return flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(field));
}

}  // namespace

struct Table::File {
  // Weights may follow the flatbuffer, beyond the reach of its offsets.
  explicit File(std::string_view bytes)
      : start(reinterpret_cast<const uint8_t*>(bytes.data())),
        verifier(start, std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1),
                 {.max_tables = UINT32_MAX}),
        budget(kReadsOfAByte * static_cast<int64_t>(bytes.size())) {}

  const uint8_t* Follow(const uint8_t* offset) const {
    const size_t distance = verifier.VerifyOffset(offset - start);
    ExpectIntact(distance != 0);
    return offset + distance;
  }

  template <typename T>
  const flatbuffers::Vector<T>& VectorAt(const uint8_t* place) const {
    const auto* vector = reinterpret_cast<const flatbuffers::Vector<T>*>(place);
    ExpectIntact(verifier.VerifyVector(vector));
    return *vector;
  }

  // Offsets may all lead to one long list, which would take quadratic time to copy.
  void Spend(int64_t bytes) { ExpectIntact((budget -= bytes) >= 0); }

  static constexpr int64_t kReadsOfAByte = 16;

  const uint8_t* start;
  flatbuffers::Verifier verifier;
  int64_t budget;
};

Table::Table(std::shared_ptr<File> file, const uint8_t* start)
    : file_(std::move(file)), start_(start) {
  ExpectIntact(TableAt(start).VerifyTableStart(file_->verifier) && file_->verifier.EndTable());
}

Table Table::Root(std::string_view file) {
  const auto opened = std::make_shared<File>(file);
  return {opened, opened->Follow(opened->start)};
}

int Table::FieldCount() const {
  constexpr int kMostFields = 64;
  int count = start_ == nullptr ? 0 : kMostFields;
  while (count > 0 && !TableAt(start_).CheckField(SlotOf(count - 1))) --count;
  return count;
}

template <typename T>
T Table::Get(int field, T fallback) const {
  if (start_ == nullptr) return fallback;
  ExpectIntact(TableAt(start_).VerifyField<T>(file_->verifier, SlotOf(field), sizeof(T)));
  return TableAt(start_).GetField<T>(SlotOf(field), fallback);
}

const uint8_t* Table::Follow(int field) const {
  const uint8_t* offset = start_ == nullptr ? nullptr : TableAt(start_).GetAddressOf(SlotOf(field));
  return offset == nullptr ? nullptr : file_->Follow(offset);
}

template <typename T>
std::vector<T> Table::List(int field) const {
  const uint8_t* place = Follow(field);
  if (place == nullptr) return {};
  const flatbuffers::Vector<T>& vector = file_->VectorAt<T>(place);
  file_->Spend(vector.size());
  std::vector<T> list(vector.size());
  // Converters align these only to 4 bytes.
  if (!list.empty()) std::memcpy(list.data(), vector.Data(), list.size() * sizeof(T));
  return list;
}

std::string_view Table::Bytes(int field) const {
  const uint8_t* place = Follow(field);
  if (place == nullptr) return {};
  const flatbuffers::Vector<char>& vector = file_->VectorAt<char>(place);
  return {vector.data(), vector.size()};
}

std::string Table::Text(int field) const {
  const std::string_view text = Bytes(field);
  if (!text.empty()) file_->Spend(std::ssize(text));
  return std::string(text);
}

Table Table::Inner(int field) const {
  const uint8_t* place = Follow(field);
  return place == nullptr ? Table() : Table(file_, place);
}

std::vector<Table> Table::Tables(int field) const {
  const uint8_t* place = Follow(field);
  if (place == nullptr) return {};
  const auto& offsets = file_->VectorAt<flatbuffers::uoffset_t>(place);
  file_->Spend(int64_t{sizeof(Table)} * offsets.size());
  std::vector<Table> tables;
  for (size_t i = 0; i < offsets.size(); ++i)
    tables.push_back({file_, file_->Follow(offsets.Data() + i * sizeof(flatbuffers::uoffset_t))});
  return tables;
}

template int8_t Table::Get(int, int8_t) const;
template int32_t Table::Get(int, int32_t) const;
template uint32_t Table::Get(int, uint32_t) const;
template uint64_t Table::Get(int, uint64_t) const;
template float Table::Get(int, float) const;
template std::vector<int32_t> Table::List(int) const;
template std::vector<int64_t> Table::List(int) const;
template std::vector<float> Table::List(int) const;

}  // namespace hone::frontend::tflite
