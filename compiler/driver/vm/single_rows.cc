#include "compiler/driver/vm/single_rows.h"

#include <algorithm>
#include <cstddef>
#include <set>
#include <utility>

#include "compiler/passes/rewriting.h"
#include "support/status.h"

namespace hone::driver {
namespace {

bool IsProduct(const Binding& binding) {
  return passes::IsCallOf(binding, ops::OpFamily::kProduct) ||
         binding.AsCall(Op::kDenseBlocks) != nullptr;
}

// A product of rows that vary and weights that do not.
bool IsOpenLayer(const Function& function, const Binding& binding) {
  return IsProduct(binding) && binding.type.HasOpenSize() &&
         !function[binding.operands[1]].type.HasOpenSize();
}

// Whether an input of open length gets more rows, and is an output again.
bool AddsToCache(const Function& segment) {
  return std::ranges::any_of(segment[segment.result].operands, [&](ValueId output) {
    const Binding& binding = segment[output];
    if (!passes::IsConcatenation(binding) && binding.AsCall(Op::kUpdateCache) == nullptr)
      return false;
    const Binding& first = segment[binding.operands[0]];
    return first.As<ParameterNode>() != nullptr && first.type.HasOpenSize() &&
           IsFloat(first.type.dtype()) && first.type.rank() > 2;
  });
}

std::vector<const std::byte*> WeightsOf(const Function& segment) {
  std::vector<const std::byte*> weights;
  for (const Binding& binding : segment.bindings) {
    const Array* constant = passes::ConstantOf(binding);
    if (constant != nullptr && constant->shape().size() > 1) weights.push_back(constant->data());
  }
  return weights;
}

}  // namespace

bool TakesSteps(const language::Segment& segment) {
  const Function& function = segment.function;
  return (segment.may_repeat || AddsToCache(function)) &&
         std::ranges::any_of(function.bindings, [&](const Binding& binding) {
           return IsProduct(binding) && binding.type.HasOpenSize();
         });
}

std::vector<bool> FindSharersOfWeights(std::span<const language::Segment> segments) {
  std::set<const std::byte*> shared;
  for (const language::Segment& segment : segments) {
    if (TakesSteps(segment))
      std::ranges::copy(WeightsOf(segment.function), std::inserter(shared, shared.end()));
  }
  std::vector<bool> sharers;
  for (const language::Segment& segment : segments) {
    sharers.push_back(std::ranges::any_of(
        WeightsOf(segment.function), [&](const std::byte* data) { return shared.contains(data); }));
  }
  return sharers;
}

absl::StatusOr<std::optional<passes::SymbolicFunction>> WriteSingleRowVersion(
    const Function& segment, passes::SizeAssumptions assumed) {
  HONE_ASSIGN_OR_RETURN(const passes::SymbolicFunction usual,
                        passes::AssignSymbols(segment, assumed));
  for (const Binding& binding : usual.function.bindings) {
    if (!IsOpenLayer(usual.function, binding)) continue;
    for (const Expr size : binding.type.sizes()) {
      if (size.Is(ExprKind::kSymbol) && std::ranges::count(assumed.ones, size.id()) == 0 &&
          usual.symbols.sources[size.id()].kind == SymbolSource::Kind::kDimension)
        assumed.ones.push_back(size.id());
    }
  }
  if (assumed.ones.empty()) return std::nullopt;
  // What is left open is the length of a cache, where the long ones take most of the time.
  constexpr int64_t kTypicalCache = 512;
  for (size_t input = 0; AddsToCache(segment) && input < assumed.typical_shapes.size(); ++input) {
    for (size_t axis = 0; int64_t& size : assumed.typical_shapes[input]) {
      if (segment.parameters()[input].type.shape()[axis++] == kOpenSize)
        size = std::max(size, kTypicalCache);
    }
  }
  absl::StatusOr<passes::SymbolicFunction> single = passes::AssignSymbols(segment, assumed);
  return single.ok() ? std::optional(*std::move(single)) : std::nullopt;
}

}  // namespace hone::driver
