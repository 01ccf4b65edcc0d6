// How the text form spells names, strings and numbers.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>

namespace hone {

// By ReferenceNode::Action.
inline constexpr auto kReferenceWords =
    std::to_array<std::string_view>({"ref", "ref_read", "ref_write"});

// In double quotes, with C's escapes. UTF-8 stays as it is, and no comment can start or end inside.
std::string QuoteString(std::string_view text);

// A name as it follows % or @: quoted unless it is a plain identifier.
std::string SpellName(std::string_view name);

// "[A, B]", or nothing for none.
std::string SpellVariables(std::span<const std::string> names);

// The shortest digits that read back as the same value, without a suffix.
std::string SpellFloat(float value);
std::string SpellFloat(double value);

}  // namespace hone
