// Small steps that several passes share.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/ops/graph_builder.h"
#include "compiler/ops/ops.h"

namespace hone::passes {

bool IsCallOf(const Binding& binding, ops::OpFamily family);

inline bool IsConcatenation(const Binding& binding) {
  return binding.AsCall(Op::kConcatenate) != nullptr || binding.AsCall(Op::kAppend) != nullptr;
}

// Whether it dequantises, or subtracts a zero point.
bool WidensQuantized(const Binding& binding);

// Whether each element of the result is one of the operands', chosen by place or by order.
bool OnlyChooses(const Binding& binding);

// Null unless the binding is a constant.
const Array* ConstantOf(const Binding& binding);

// The value of a constant with one element.
std::optional<double> ScalarOf(const Binding& binding);

// Whether rounding differently in this type stays within the compiler's tolerance.
inline bool IsPreciseFloat(DType type) {
  return type == DType::kFloat32 || type == DType::kFloat64;
}

// For each binding, the bindings that use it, in order and once for each use.
// The function's result has the user `function.size()`.
std::vector<std::vector<ValueId>> FindUsers(const Function& function);

// Adds the names that `sources` lacks.
void AppendSources(std::vector<std::string>& sources, const Binding& binding);

// These add no call where none is needed.
absl::StatusOr<ValueId> AddReshape(ops::GraphBuilder& builder, ValueId value, const Sizes& shape);
absl::StatusOr<ValueId> AddTranspose(ops::GraphBuilder& builder, ValueId value, const Ints& axes);
absl::StatusOr<ValueId> AddBroadcast(ops::GraphBuilder& builder, ValueId value, const Sizes& shape);

absl::StatusOr<ValueId> AddSlice(ops::GraphBuilder& builder, ValueId value, int64_t axis,
                                 const Size& begin, const Size& end);

// The shape of a vector that lies along `axis` of a tensor of this rank.
Sizes VectorAlong(int64_t axis, int64_t rank, const Size& extent);

// Whether `operand` broadcasts to `shape` and varies along no axis but `axis`.
bool VariesOnlyAlong(const Sizes& operand, const Sizes& shape, int64_t axis);

// Whether broadcasting depends on whether one of the operand's sizes turns out to be 1.
bool MayOrMayNotBroadcast(const Sizes& operand, const Sizes& shape);

// `shape` with leading axes of extent 1, up to `rank`.
Sizes WithRank(Sizes shape, int64_t rank);

// items[order[0]], items[order[1]] and so on.
template <typename Items>
Items Permute(const Items& items, const Ints& order) {
  Items permuted;
  for (const int64_t position : order) permuted.push_back(items[position]);
  return permuted;
}

}  // namespace hone::passes
