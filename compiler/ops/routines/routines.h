// The operators that are routines, and what their definitions share.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "compiler/ops/op_call.h"
#include "compiler/tensor/routine.h"

namespace hone::ops {

absl::Status DefineScatter(OpCall& call);
absl::Status DefineRunningSum(OpCall& call);
absl::Status DefineOrder(OpCall& call);
absl::Status DefineTruePlaces(OpCall& call);
absl::Status DefineSuppression(OpCall& call);
absl::Status DefineBoxPool(OpCall& call);
absl::Status DefineFourier(OpCall& call);

// A task for each row along `axis`. `body` gets the indices of its first element.
void ForEachRow(RoutineWriter& writer, Sizes shape, int axis, const Size& steps,
                absl::FunctionRef<void(const Indices& row)> body);

// The same for bundles of neighbouring rows, where `axis` is not the last. They lie side by side,
// `width` of them, and that is at most kBundle.
inline constexpr int64_t kBundle = 256;
void ForEachBundle(RoutineWriter& writer, Sizes shape, int axis,
                   absl::FunctionRef<void(const Indices& first, const Expr& width)> body);

// An int32 or int64 that ascends as the numbers do, or descends. NaN is greater than every number.
Expr SortKey(const Expr& number, bool ascends);
// An int32 key and a place below 2^32, as an int64 that orders by both.
Expr PackKey(const Expr& key, const Expr& place);
Expr PlaceInKey(const Expr& packed);

// 1 or 0.
inline Expr OneIf(const Expr& condition, DType type = kIndexType) { return Cast(type, condition); }

}  // namespace hone::ops
