// Repacking an operand of a reduction into the order in which it is read.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/tensor/workload.h"

namespace hone {

// The two operands of a simple reduction's term if that is a product, else the term alone.
// Empty for any other stage.
std::vector<Expr> Factors(const Stage& stage);

// Adds a stage that evaluates the factor at every point of the axes that it depends on:
//
//   packed[other axes..., axis / width, reduced axes..., axis % width]
//
// and makes the reduction read that. The last panel is filled with zeros. Returns the new tensor.
int PackFactor(Workload& workload, int stage, int factor, int axis, int64_t width);

}  // namespace hone
