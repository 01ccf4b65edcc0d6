// Rewrites a sum of products for a dot-product instruction.
#pragma once

#include <string>
#include <vector>

#include "compiler/schedule/decider.h"
#include "compiler/target/target.h"
#include "compiler/tensor/dot_product.h"
#include "compiler/tensor/workload.h"

namespace hone::schedule {

// Whether the stage sums products of two tensors' elements, of types that the form can take.
bool CanUseDot(const Stage& stage, DotForm form);

// The forms that the target has and the stage may use there, the fastest first.
std::vector<DotForm> DotFormsFor(const Stage& stage, const Target& target);

// Decides among those and kNone.
DotForm ChooseDotForm(const std::vector<DotForm>& forms, std::string name, Decider& decider);

// Each step of the reduction's last axis then takes a word of elements from both operands. Where
// neighbouring steps lie apart, as in a depthwise convolution, a word holds one element.
//
// An operand that is read again for each column gets a stage that converts it and lays it out,
// unless it has that form already. If an operand's bytes must change their sign, the stage itself
// becomes a correction of the sums, and is no longer a reduction.
void ApplyDot(Workload& workload, int stage, DotForm form);

}  // namespace hone::schedule
