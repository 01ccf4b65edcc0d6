// The steps of attention, which all its spellings share.
#pragma once

#include <optional>

#include "compiler/frontend/formulas/term.h"

namespace hone::frontend {

// Between [batch, length, heads * depth] and [batch, heads, length, depth].
Term SplitHeads(const Term& x, int64_t heads);
Term MergeHeads(const Term& x);

// Each takes a factor of [batch, heads, length, depth], and keys or values whose heads may each
// serve several of those.
Term ScoresOf(const Term& queries, const Term& keys, std::optional<double> scale);
Term WeightedValues(const Term& weights, const Term& values);

// Whether query i may see key j: j <= i + past.
Term IsVisible(NetworkWriter& writer, const Size& queries, const Size& keys,
               const Term::Operand& past);

// Turns pairs among the first 2 * n elements of each head. `x` is [batch, heads, length, depth],
// and the others are [batch, length, n].
Term Rotate(const Term& x, const Term& cosines, const Term& sines, bool is_interleaved);

}  // namespace hone::frontend
