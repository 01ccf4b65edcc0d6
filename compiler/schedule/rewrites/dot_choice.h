// Which rows of the table of instructions a stage is offered on a target.
#pragma once

#include <string>
#include <vector>

#include "compiler/schedule/decider.h"
#include "compiler/target/target.h"
#include "compiler/tensor/dot_product.h"
#include "compiler/tensor/workload.h"

namespace hone::schedule {

// The forms that the target has and the stage may use there, the fastest first.
std::vector<DotForm> DotFormsFor(const Stage& stage, const Target& target);

// Decides among those and kNone.
DotForm ChooseDotForm(const std::vector<DotForm>& forms, std::string name, Decider& decider);

}  // namespace hone::schedule
