// Lowers the rank of a workload's tensors and stages, without moving any element in memory.
#pragma once

#include "compiler/tensor/workload.h"

namespace hone {

// Removes the dimensions and axes of extent 1.
void DropUnitAxes(Workload& workload);

// Joins neighbouring axes, and the dimensions that they index, wherever every stage and tensor
// that they touch treats the two as one run of elements.
void MergeAxes(Workload& workload);

}  // namespace hone
