#include "compiler/driver/embedded/c_identifier.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

namespace hone::driver {

std::string CIdentifier(std::string name, std::set<std::string>& taken) {
  static const auto* const kReserved = new std::set<std::string_view>(absl::StrSplit(
      "NULL alignas alignof and asm auto bitand bitor bool break case catch char class compl "
      "concept const constexpr continue decltype default delete do double else enum errno explicit "
      "export extern false float for friend goto if inline int linux long mutable namespace new "
      "noexcept not nullptr operator or private protected public register requires restrict return "
      "short signed sizeof static struct switch template this throw true try typedef typeid "
      "typename typeof union unix unsigned using virtual void volatile while xor",
      ' '));
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  if (name.empty() || absl::ascii_isdigit(name[0])) name.insert(0, "_");
  while (kReserved->contains(name) || !taken.insert(absl::AsciiStrToUpper(name)).second)
    name += '_';
  return name;
}

}  // namespace hone::driver
