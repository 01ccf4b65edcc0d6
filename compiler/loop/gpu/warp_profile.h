// What one warp of a launch does, counted from the loop nest.
#pragma once

#include "compiler/loop/kernel.h"

namespace hone::loop {

struct WarpProfile {
  // Instructions.
  double arithmetic = 0;
  double indexing = 0;
  double matrix_products = 0;
  double global_accesses = 0;
  double shared_accesses = 0;
  double barriers = 0;

  // The 32-byte sectors that its global accesses touch, and the bytes of them that it asks for.
  double sectors = 0;
  double global_bytes = 0;
  // The passes that its shared accesses take. Each bank gives one word in a pass.
  double shared_passes = 0;
  // Cycles spent waiting for global loads, with nothing of its own to do meanwhile.
  double stalls = 0;
  // The most words that one unrolled tile loads, which a compiler likes to have in flight together.
  double loaded_words = 0;

  double Instructions() const {
    return arithmetic + indexing + matrix_products + global_accesses + shared_accesses + barriers;
  }
};

WarpProfile ProfileWarp(const Kernel& kernel, const Phase& phase);

}  // namespace hone::loop
