#include "compiler/graph/attributes.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/graph/text/spelling.h"

namespace hone {

namespace {

Attribute Map(const Attribute& attribute, absl::FunctionRef<Size(const Size&)> change) {
  if (const auto* size = attribute.As<Size>()) return change(*size);
  if (attribute.As<Attribute::List>() == nullptr) return attribute;
  Attribute::List items;
  for (const Attribute& item : attribute.AsList()) items.push_back(Map(item, change));
  return items;
}

bool HoldsSymbols(const Attribute& attribute) {
  const auto* list = attribute.As<Attribute::List>();
  return list != nullptr ? std::ranges::any_of(*list, HoldsSymbols)
                         : attribute.As<Size>() != nullptr;
}

}  // namespace

Sizes Attribute::AsSizes() const {
  Sizes sizes;
  for (const Attribute& item : AsList()) sizes.push_back(item.AsSize());
  return sizes;
}

Ints Attribute::AsInts() const {
  Ints values;
  for (const Attribute& item : AsList()) values.push_back(item.AsInt());
  return values;
}

bool operator==(const Attribute& a, const Attribute& b) {
  if (a.As<double>() != nullptr && b.As<double>() != nullptr) {
    return std::bit_cast<uint64_t>(a.AsFloat()) == std::bit_cast<uint64_t>(b.AsFloat());
  }
  return a.value_ == b.value_;
}

Attributes::Attributes(std::initializer_list<Entry> entries) {
  for (const auto& [name, value] : entries) Set(name, value);
}

const Attribute& Attributes::operator[](std::string_view name) const {
  static const Attribute& none = *new Attribute();
  const auto entry = std::ranges::find(entries_, name, &Entry::first);
  return entry == entries_.end() ? none : entry->second;
}

void Attributes::Set(std::string_view name, Attribute value) {
  auto entry = std::ranges::lower_bound(entries_, name, {}, &Entry::first);
  if (entry != entries_.end() && entry->first == name) entry = entries_.erase(entry);
  if (!value.IsNone()) entries_.emplace(entry, name, std::move(value));
}

Attributes Attributes::MapSizes(absl::FunctionRef<Size(const Size&)> change) const {
  Attributes mapped = *this;
  for (auto& [name, value] : mapped.entries_) value = Map(value, change);
  return mapped;
}

bool Attributes::HasSymbols() const {
  return std::ranges::any_of(entries_, HoldsSymbols, &Entry::second);
}

std::string ToString(const Attribute& attribute) {
  if (attribute.IsNone()) return "None";
  if (const auto* flag = attribute.As<bool>()) return *flag ? "True" : "False";
  if (const auto* integer = attribute.As<int64_t>()) return absl::StrCat(*integer);
  if (const auto* text = attribute.As<std::string>()) return QuoteString(*text);
  if (const auto* real = attribute.As<double>()) return SpellFloat(*real) + "f";
  if (const auto* size = attribute.As<Size>())
    return absl::StrCat("size(", QuoteString(ToString(Expr(*size))), ")");
  const auto append = [](std::string* out, const Attribute& item) { *out += ToString(item); };
  return absl::StrCat("[", absl::StrJoin(attribute.AsList(), ", ", append), "]");
}

}  // namespace hone
