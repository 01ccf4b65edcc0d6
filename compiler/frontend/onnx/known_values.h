// Evaluates the shape arithmetic of a function while it is being written.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/ops/graph_builder.h"
#include "compiler/tensor/array.h"

namespace hone {

class KnownValues {
 public:
  // Anything larger is a weight or a mask, which the passes fold with compiled code.
  static constexpr int64_t kMaxSize = 65536;

  explicit KnownValues(const GraphBuilder& builder) : builder_(builder) {}

  // Whether `value` follows from constants alone, through tensors of at most kMaxSize elements.
  bool IsKnown(ValueId value);

  // For a known tensor. Runs only the calls that it needs, each at most once.
  absl::StatusOr<Array> Evaluate(ValueId value);

 private:
  // Its operands have been evaluated.
  absl::StatusOr<std::vector<Array>> EvaluateBinding(const Binding& binding) const;

  const GraphBuilder& builder_;
  std::vector<bool> known_;
  absl::flat_hash_map<ValueId, std::vector<Array>> results_;  // A tensor, or a tuple's fields.
};

}  // namespace hone
