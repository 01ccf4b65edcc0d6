// The `dot` step for weights that are bit fields, which stay packed until they are in registers.
#pragma once

#include <vector>

#include "compiler/tensor/dot_product.h"
#include "compiler/tensor/workload.h"

namespace hone::schedule {

// The forms that suit the stage, the fastest first. There are some if it sums int8 times fields,
// and each four steps take their fields from the same bits of the four bytes of a word.
std::vector<DotForm> FieldDotForms(const Stage& stage);

// With kIntoHalves the stage becomes a sum of the halves, and is no longer a reduction.
void ApplyFieldDot(Workload& workload, int stage, DotForm form);

}  // namespace hone::schedule
