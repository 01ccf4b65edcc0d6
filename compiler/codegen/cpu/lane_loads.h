// Finds the gathers that are cheaper as one load and a shuffle.
#pragma once

#include <optional>
#include <vector>

#include "compiler/loop/kernel.h"
#include "compiler/tensor/expr.h"

namespace hone::codegen {

struct ShuffledLoad {
  Expr load;               // Of contiguous elements.
  std::vector<int> picks;  // For each lane, one of those.
};

// Matches a kLanes of loads that lie close together, as in a convolution with small groups.
std::optional<ShuffledLoad> MatchShuffledLoad(const Expr& lanes, const loop::Kernel& kernel);

}  // namespace hone::codegen
