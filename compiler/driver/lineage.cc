#include "compiler/driver/lineage.h"

#include <algorithm>

#include "compiler/ops/ops.h"

namespace hone::driver {
namespace {

// Stands for any number, where a loop may repeat a rounding.
constexpr int kManyRoundings = 1000;

struct Traced {
  Lineage lineage;
  bool is_rounded = false;  // It is made, element by element, of floats that were just rounded.
};

bool Computes(ops::OpFamily family) {
  return family != ops::OpFamily::kReshape && family != ops::OpFamily::kMovement &&
         family != ops::OpFamily::kGather && family != ops::OpFamily::kCheck;
}

void AddCall(const Binding& binding, Traced& traced) {
  const Op op = binding.As<CallNode>()->op;
  const ops::OpFamily family = ops::FamilyOf(op);
  const DType type = binding.type.Leaves().front().dtype();
  const bool narrows =
      op == Op::kCast && traced.is_rounded && IsInteger(type) && ByteWidth(type) <= 2;
  if (op == Op::kQuantize || op == Op::kDenseBlocks || narrows) ++traced.lineage.roundings;
  const bool keeps_elements = family == ops::OpFamily::kElementwise || !Computes(family);
  traced.is_rounded =
      op == Op::kRoundEven || op == Op::kRound || (traced.is_rounded && keeps_elements && !narrows);
  traced.lineage.has_product |=
      family == ops::OpFamily::kProduct || family == ops::OpFamily::kConvolution;
  if (Computes(family) && op != Op::kCast)
    traced.lineage.narrow_floats = std::max(traced.lineage.narrow_floats, ToleranceOfType(type));
}

// A call of a function, and a cell's contents, have the lineage `unknown`.
std::vector<Traced> Trace(const Function& function, const Lineage& unknown) {
  std::vector<Traced> values;
  for (const Binding& binding : function.bindings) {
    Traced traced;
    std::vector<ValueId> sources = binding.operands;
    if (const auto* field = binding.As<ProjectionNode>();
        field != nullptr && function[sources[0]].As<TupleNode>() != nullptr) {
      sources = {function[sources[0]].operands[field->index]};
    }
    for (const ValueId source : sources) {
      traced.lineage.Join(values[source].lineage);
      traced.is_rounded |= values[source].is_rounded;
    }
    if (binding.As<CallNode>() != nullptr) AddCall(binding, traced);
    if (binding.As<ApplyNode>() != nullptr || binding.As<ReferenceNode>() != nullptr)
      traced.lineage.Join(unknown);
    values.push_back(traced);
  }
  return values;
}

void AddLeaves(const Function& function, ValueId value, const std::vector<Traced>& traced,
               std::vector<Lineage>& leaves) {
  const Binding& binding = function[value];
  if (binding.As<TupleNode>() == nullptr) {
    leaves.insert(leaves.end(), binding.type.LeafCount(), traced[value].lineage);
    return;
  }
  for (const ValueId field : binding.operands) AddLeaves(function, field, traced, leaves);
}

}  // namespace

std::vector<Lineage> TraceOutputs(const Module& module) {
  Lineage anything;
  for (const Function& function : module.functions) {
    for (const Traced& value : Trace(function, {})) anything.Join(value.lineage);
  }
  if (anything.roundings > 0) anything.roundings = kManyRoundings;
  std::vector<Lineage> leaves;
  AddLeaves(module.main(), module.main().result, Trace(module.main(), anything), leaves);
  return leaves;
}

}  // namespace hone::driver
