// Repacking an operand of a reduction into the order in which it is read.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/tensor/workload.h"

namespace hone::schedule {

// The two operands of a simple reduction's term if that is a product or a dot product, else the
// term alone. Those of its single step stand for a paired term. Empty for any other stage.
std::vector<Expr> Factors(const Stage& stage);

// Strips the casts from bytes that are summed in 32 bits. False for other types than those and
// float32.
bool NarrowFactors(const Stage& stage, std::vector<Expr>& factors);

// Adds a stage that evaluates the factor at every point of the axes that it depends on:
//
//   packed[other axes..., axis / width, reduced axes..., axis % width]
//
// and makes the reduction read that. The last panel is filled with zeros. Returns the new tensor.
int PackFactor(Workload& workload, int stage, int factor, int axis, int64_t width);

// Whether each of the factor's reads has `axis` as one whole index, or not at all.
bool CanPackReads(const Expr& factor, int axis);

// Packs each tensor that the factor reads along `axis` by itself, in its own type:
//
//   packed[axis / width, the tensor's other dimensions..., axis % width]
//
// so that weights which are stored compressed stay so. It is the only way to pack for a paired
// term, whose batches stay outermost. Returns the largest new tensor.
int PackReads(Workload& workload, int stage, int factor, int axis, int64_t width);

}  // namespace hone::schedule
