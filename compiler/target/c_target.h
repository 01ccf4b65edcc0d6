// Targets whose code is C, which another compiler finishes.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "compiler/target/target.h"

namespace hone {

// Arm's instructions on pairs of 16 bits.
inline constexpr std::string_view kDspFeature = "dsp";

// Its `cpu` is "c", or "c:cortex-m4" or the like.
inline bool IsC(const Target& target) { return target.cpu == "c" || target.cpu.starts_with("c:"); }

// For a name that NamesC. Of its options only -mcpu counts, since TVM's others choose its kernels.
inline Target TargetInC(std::string_view name) {
  constexpr std::string_view kOption = " -mcpu=";
  Target target = {.cpu = "c", .vector_bytes = 4};
  if (name.find(kOption) == std::string_view::npos) return target;
  name.remove_prefix(name.find(kOption) + kOption.size());
  name = name.substr(0, name.find_first_of(" +"));
  target.cpu = "c:" + std::string(name);
  for (const char* known : {"cortex-m4", "cortex-m7", "cortex-m33", "cortex-m35p", "cortex-m52",
                            "cortex-m55", "cortex-m85"}) {
    if (name == known) target.features.emplace_back(kDspFeature);
  }
  return target;
}

}  // namespace hone
