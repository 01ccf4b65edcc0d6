// Writes formulas of several calls, and keeps the first failure for the end.
#pragma once

#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/ops/graph_builder.h"

namespace hone::passes {

//   CallWriter w(builder);
//   return w.Finish(w(Op::kAdd, {w(Op::kMultiply, {x, scale}), shift}));
//
// A step that fails gives its first operand, so that the next ones have something to work on.
class CallWriter {
 public:
  explicit CallWriter(ops::GraphBuilder& builder) : builder_(builder) {}

  ValueId operator()(Op op, const std::vector<ValueId>& operands, Attributes attributes = {}) {
    return Keep(builder_.Call(op, operands, std::move(attributes)), operands[0]);
  }
  ValueId Keep(const absl::StatusOr<ValueId>& value, ValueId fallback) {
    status_.Update(value.status());
    return value.value_or(fallback);
  }
  // The same call on other operands.
  ValueId Repeat(Binding binding, std::vector<ValueId> operands) {
    const ValueId first = operands[0];
    binding.operands = std::move(operands);
    return Keep(builder_.Add(std::move(binding)), first);
  }
  ValueId Cast(ValueId value, DType type) {
    return TypeOf(value) == type ? value : (*this)(Op::kCast, {value}, {{"dtype", type}});
  }
  ValueId Float(double value) { return builder_.Scalar(DType::kFloat32, value); }

  DType TypeOf(ValueId value) const { return builder_[value].type.dtype(); }
  ops::GraphBuilder& builder() const { return builder_; }

  absl::StatusOr<ValueId> Finish(ValueId result) const {
    if (!status_.ok()) return status_;
    return result;
  }

 private:
  ops::GraphBuilder& builder_;
  absl::Status status_;
};

}  // namespace hone::passes
