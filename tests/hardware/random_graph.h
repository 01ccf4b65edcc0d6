// Small networks of integers.
#pragma once

#include <string>

#include "compiler/graph/graph.h"
#include "support/random.h"

namespace hone {

struct RandomGraph {
  std::string text;
  Module module;
};

// Layers, windows, rearrangements and arithmetic of every type, which branch and join.
RandomGraph DrawGraph(Random& random);

// Over the whole range of the type, and often at its edges.
Array RandomIntegers(DType type, Shape shape, Random& random);

}  // namespace hone
