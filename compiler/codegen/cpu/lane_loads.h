// Finds the gathers and broadcasts that are cheaper as one load and a shuffle.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/loop/kernel.h"
#include "compiler/loop/statement.h"
#include "compiler/tensor/expr.h"

namespace hone::codegen {

struct ShuffledLoad {
  Expr load;               // Of contiguous elements.
  std::vector<int> picks;  // For each lane, one of those.
};

// Matches a kLanes of loads that lie close together, as in a convolution with small groups.
std::optional<ShuffledLoad> MatchShuffledLoad(const Expr& lanes, const loop::Kernel& kernel);

// A kWordAt with a lane for each, if they are loads or words that follow one another.
Expr JoinWords(std::span<const Expr> words);

// For each broadcast that these stores multiply by, and whose three neighbours they use too, the
// load of all four. NEON multiplies by any of its lanes at no cost.
absl::flat_hash_map<Expr, ShuffledLoad> MatchLaneOperands(std::span<const loop::StatementPtr> block,
                                                          const loop::Kernel& kernel);

}  // namespace hone::codegen
