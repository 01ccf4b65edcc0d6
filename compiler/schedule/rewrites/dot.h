// Rewrites a sum of products for a dot-product instruction.
#pragma once

#include "compiler/tensor/dot_product.h"
#include "compiler/tensor/workload.h"

namespace hone::schedule {

// Whether the stage sums products of two tensors' elements, of types that the form can take.
bool CanUseDot(const Stage& stage, DotForm form);

// Whether its words would hold one element, but could hold a row of a window's taps.
bool CanPackWindow(const Stage& stage, DotForm form);

// Whether whole words of steps can be read from its operands, or from copies of them.
bool FillsWords(const Stage& stage, DotForm form);

// The operands whose bytes change their sign, and one more if the weights would have to change.
int CountConversions(const Stage& stage, DotForm form);

// Each step of the reduction's last axis then takes a word of elements from both operands. Where
// neighbouring steps lie apart, as in a depthwise convolution, a word holds one element.
//
// An operand that is read again for each column gets a stage that converts it and lays it out,
// unless it has that form already. If an operand's bytes must change their sign, the stage itself
// becomes a correction of the sums, and is no longer a reduction.
//
// With `packs_window`, the data's copy holds a word for each place of a window, of the taps there.
void ApplyDot(Workload& workload, int stage, DotForm form, bool packs_window = false);

}  // namespace hone::schedule
