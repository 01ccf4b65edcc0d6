// Whether a core can add floats while its multipliers are busy, which paired sums rely on.
#pragma once

#include "compiler/target/target.h"

namespace hone {

// Pipes that no multiply-add uses.
inline bool HasSeparateAdders(const Target& target) {
  return target.cpu.starts_with("znver") && target.cpu >= "znver3";
}

// Whether all the pipes are known to run at once. Elsewhere only a trial can tell.
inline bool AddsForFree(const Target& target) { return target.cpu == "znver5"; }

}  // namespace hone
