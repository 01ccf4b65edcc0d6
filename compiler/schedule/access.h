// What the rules read from a stage's structure: how its axes move through memory.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "compiler/target/target.h"
#include "compiler/tensor/workload.h"

namespace hone::schedule {

// The extent, with a stand-in for one that is not known yet.
int64_t TypicalExtent(const Expr& extent);

// Whether it reads memory.
bool IsData(const Expr& expr);

// How many elements apart in memory two neighbours along `axis` are, if that is constant.
std::optional<int64_t> ElementStride(const Workload& workload, const Expr& read, int axis);

// Whether every read in `expr` stays put or moves to the next element along `axis`.
bool IsContiguousAlong(const Workload& workload, const Expr& expr, int axis);

// The same, but a read may also reorder the elements within each 16, as one shuffle does.
bool IsShuffledAlong(const Workload& workload, const Expr& expr, int axis);

// A product of two operands that each lack one of the other's axes, so both are reused.
bool IsContraction(const Stage& stage);

// The axes of the result that `factor` does not depend on, innermost first.
std::vector<int> ReuseAxes(const Stage& stage, const Expr& factor);

// Whether a window slides along `row_axis` over an operand that is contiguous along `vector_axis`.
bool SlidesVectors(const Stage& stage, int row_axis, int vector_axis);

// For each axis, the length of the table of cases that the stage selects by it, or 0. Unrolling
// the axis by that much resolves the selects.
std::vector<int64_t> TableLengths(const Stage& stage);

// If the consumer reads each element of `tensor` for exactly one of its own: for each dimension,
// the axis that steps through it one by one.
std::optional<std::vector<int>> MatchOneToOne(const Stage& consumer, int tensor);

// How many steps of the reduction's last axis take their weights from one word, or else 1.
int64_t FieldsInWord(const Stage& stage);

// The constant inputs that the stage reads in panels (tensor/panels.h): along `axis`, or any.
std::set<int> ConstantsInPanels(const Workload& workload, const Stage& stage, int axis = -1);

// How many of the stage's widest elements fill a vector.
int VectorLanes(const Stage& stage, const Target& target);

}  // namespace hone::schedule
