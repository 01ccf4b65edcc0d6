// Evaluates the shape arithmetic of a function while it is being written.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"
#include "compiler/ops/graph_builder.h"
#include "compiler/tensor/array.h"

namespace hone::frontend {

class KnownValues {
 public:
  // Anything larger is a weight or a mask, which the passes fold with compiled code.
  static constexpr int64_t kMaxSize = 65536;

  explicit KnownValues(const ops::GraphBuilder& builder) : builder_(builder) {}

  // Says what a parameter will hold, for a model that is to run on nothing else.
  void Offer(ValueId parameter, const Array& value);
  // Says what a small tensor of sizes holds, in the writer's symbols.
  void SetElements(ValueId value, Sizes elements) { elements_[value] = std::move(elements); }
  // Follows GraphBuilder::Truncate.
  void Truncate(int size);

  // Whether `value` follows from constants alone, through tensors of at most kMaxSize elements.
  bool IsKnown(ValueId value) { return BasisOf(value) == Basis::kConstants; }
  // The same, from constants and what was offered.
  bool IsAtHand(ValueId value) { return BasisOf(value) != Basis::kRun; }

  // For a tensor that is at hand. Runs only the calls that it needs, each at most once.
  absl::StatusOr<Array> Evaluate(ValueId value);

  // If it is a small tensor that follows from constants and the sizes of other tensors.
  std::optional<Sizes> ElementsOf(ValueId value);

 private:
  enum class Basis : uint8_t { kConstants, kOffers, kRun };

  Basis BasisOf(ValueId value);
  Basis FindBasis(ValueId value) const;
  void FindElements(ValueId value);
  // Its operands have been evaluated.
  absl::StatusOr<std::vector<Array>> EvaluateBinding(const Binding& binding) const;

  const ops::GraphBuilder& builder_;
  std::vector<Basis> bases_;
  std::map<ValueId, std::vector<Array>> results_;  // A tensor, or a tuple's fields.
  std::map<ValueId, Sizes> elements_;              // Of values that are not known.
};

}  // namespace hone::frontend
