// The instruction sets that generated code may use, and whether this processor has them.
#pragma once

#include <cstdint>
#include <span>

#include "runtime/hone.h"

namespace hone::runtime {

struct CpuFeature {
  enum Register : uint8_t { kEax, kEbx, kEcx, kEdx };

  const char* name;  // LLVM's.
  uint32_t leaf;     // Where CPUID reports it.
  uint32_t subleaf;
  Register word;
  uint32_t bit;
  uint32_t saved_state;  // The bits of XCR0 that the operating system must have set.
};

// The compiler enables no others, so that a model checks all that it uses.
std::span<const CpuFeature> CpuFeatures();

bool CpuHas(const CpuFeature& feature);

// Whether Linux lets all of this process's threads use AMX from now on.
bool AskForTiles();

// Checks a list of names separated by spaces, and asks for AMX if it is among them.
// `cpu` is for the message.
HoneStatus CheckCpu(const char* cpu, const char* features, HoneError* error);

}  // namespace hone::runtime
